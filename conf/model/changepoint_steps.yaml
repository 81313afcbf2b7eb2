# The paper's network. Its widths are not in the text that we had, so they are ours.
_target_: sptlab.components.NetworkEstimator
network:
  _target_: sptlab.components.ChangeNetwork
  block: null
  recurrent: [64, 64]
  dropout: 0.2
  smoothing: 30
  cautious_below: 0
optimizer: {lr: 0.005, weight_decay: 0.0, schedule: constant, warmup: 0.0}
