# Argun et al. (2020): raw positions, and Adam on the squared error.
_target_: sptlab.components.NetworkEstimator
network:
  _target_: sptlab.components.Calibrator
  trap: ${data.trap}
  samples: ${data.samples}
  features: raw
  centre: origin
  scale_free: false
  recurrent: [1000, 250, 50]
  dense: []
  errors: ${evaluator.errors}
optimizer: {lr: 0.001, weight_decay: 0.0, schedule: constant, warmup: 0.0}
