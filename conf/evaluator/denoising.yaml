_target_: sptlab.components.DenoisingEvaluator
