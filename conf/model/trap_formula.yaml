# A classical calibration that knows the centre and the data set's priors.
_target_: sptlab.components.FunctionEstimator
lengths: [199, 999, 200] # steps of recorded windows: from, to, stride
function:
  _target_: sptlab.components.classical_calibration
  _partial_: true
  method: ???
  trap: ${data.trap}
