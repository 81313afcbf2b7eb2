_target_: sptlab.training.estimators.Formula
function:
  _target_: sptlab.classical.smoothing.moving_average
  _partial_: true
  width: 3
