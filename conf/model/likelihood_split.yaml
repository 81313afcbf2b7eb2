_target_: sptlab.components.FunctionEstimator
lengths: [20, null] # steps of recorded tracks: at least 20, and whole
function:
  _target_: sptlab.components.likelihood_split
  _partial_: true
