_target_: sptlab.components.FunctionEstimator
lengths: [2, null] # steps of recorded tracks: at least 2, and whole
function:
  _target_: sptlab.components.moving_average
  _partial_: true
  width: 3
