_target_: sptlab.evaluation.regression.Regression
target: hurst
