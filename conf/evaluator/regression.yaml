_target_: sptlab.components.RegressionEvaluator
target: hurst
