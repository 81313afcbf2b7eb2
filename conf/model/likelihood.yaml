_target_: sptlab.training.estimators.Formula
function:
  _target_: sptlab.classical.hurst.likelihood_estimate
  _partial_: true
