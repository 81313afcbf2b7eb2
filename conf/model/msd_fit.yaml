_target_: sptlab.components.FunctionEstimator
function:
  _target_: sptlab.components.hurst_from_msd
  _partial_: true
  lags: 3
