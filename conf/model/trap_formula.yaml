# A classical calibration that knows the centre and the data set's priors.
_target_: sptlab.components.FunctionEstimator
function:
  _target_: sptlab.components.classical_calibration
  _partial_: true
  method: ???
  trap: ${data.trap}
