_target_: sptlab.components.FunctionEstimator
function:
  _target_: sptlab.components.hurst_from_likelihood
  _partial_: true
