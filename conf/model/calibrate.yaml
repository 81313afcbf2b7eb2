_target_: sptlab.components.NetworkEstimator
network:
  _target_: sptlab.components.Calibrator
  trap: ${data.trap}
  samples: ${data.samples}
  features: ${data.trap.field} # `general` serves any field
  centre: origin # known; or each window's `mean`, `midpoint` of two wells, or `peak`
  scale_free: false
  recurrent: [32, 32, 16]
  dense: [96, 96]
optimizer: {lr: 0.005, weight_decay: 0.01, schedule: cosine, warmup: 0.03}
