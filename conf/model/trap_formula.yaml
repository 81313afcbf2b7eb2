# A classical calibration that knows the centre and the data set's priors.
_target_: sptlab.training.estimators.Formula
function:
  _target_: sptlab.classical.traps.calibrate
  _partial_: true
  method: ???
  trap: ${data.trap}
