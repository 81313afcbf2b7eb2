_target_: sptlab.components.NetworkEstimator
network:
  _target_: sptlab.components.ChangeNetwork
  block: 10
  recurrent: [32, 32]
  dropout: 0.0
  smoothing: 1
  cautious_below: 1000 # steps times axes; acts on estimates, not on training
optimizer: {lr: 0.01, weight_decay: 0.01, schedule: cosine, warmup: 0.03}
