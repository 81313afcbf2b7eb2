_target_: sptlab.components.ClassificationEvaluator
target: null # by default the first output of the model that the data has the truth of
thresholds: null # cut a target that is a number into classes; by default as below
default_thresholds:
  hurst: [0.4, 0.6] # subdiffusive, diffusive, superdiffusive
  alpha: [0.8, 1.2]
  anomalous: [0.5]
