# A classical calibration that knows the centre and the bead's nominal friction.
_target_: sptlab.training.estimators.Formula
function:
  _target_: sptlab.classical.traps.calibrate
  _partial_: true
  method: ???
  trap: ${data.trap}
