_target_: sptlab.components.FunctionEstimator
function:
  _target_: sptlab.components.moving_average
  _partial_: true
  width: 3
