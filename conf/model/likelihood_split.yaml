_target_: sptlab.components.FunctionEstimator
function:
  _target_: sptlab.components.likelihood_split
  _partial_: true
