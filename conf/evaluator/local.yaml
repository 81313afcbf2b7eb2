_target_: sptlab.components.LocalEvaluator
