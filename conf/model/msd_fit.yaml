_target_: sptlab.training.estimators.Formula
function:
  _target_: sptlab.classical.hurst.msd_estimate
  _partial_: true
  lags: 3
