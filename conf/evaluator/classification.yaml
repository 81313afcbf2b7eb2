_target_: sptlab.components.ClassificationEvaluator
target: hurst
thresholds: [0.4, 0.6] # subdiffusive, diffusive, superdiffusive
