_target_: sptlab.components.AnomalousEvaluator
