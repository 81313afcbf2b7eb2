_target_: sptlab.evaluation.classification.Classification
target: hurst
thresholds: [0.4, 0.6] # subdiffusive, diffusive, superdiffusive
