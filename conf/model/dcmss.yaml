_target_: sptlab.components.FunctionEstimator
function:
  _target_: sptlab.components.DcMss
  window: 11
  smoothing: 2.0
  percentile: 95.0
  significance: 0.05
  shortest: 20
  confinement: 0.6 # CE of the confined motion that the thresholds are simulated from
  simulated: 1000
  immobile: false # it counts as confined, as in the paper's comparison
