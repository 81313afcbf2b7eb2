# Han et al. (2020): dense layers of n, n - 1 and n - 2 neurons for n steps.
_target_: sptlab.components.NetworkEstimator
network:
  _target_: sptlab.components.HurstNetwork
  features: radial
  steps: ${data.steps}
  recurrent: []
  dense: [15, 14, 13]
  activation: relu
  dropout: 0.0
optimizer: {lr: 0.01, weight_decay: 0.01, schedule: cosine, warmup: 0.03}
