_target_: sptlab.components.FunctionEstimator
function:
  _target_: sptlab.components.whole_track_msd
  _partial_: true
  lags: 4
