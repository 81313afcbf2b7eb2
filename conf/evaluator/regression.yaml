_target_: sptlab.components.RegressionEvaluator
target: null # by default the first output of the model that the data has the truth of
