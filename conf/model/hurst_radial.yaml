# The paper fixes the input, five hidden layers, two models and their rule. The rest is ours.
_target_: sptlab.components.NetworkEstimator
network:
  _target_: sptlab.components.HurstNetwork
  features: radial
  recurrent: [32, 32]
  dense: [32, 32, 32]
  activation: silu
  dropout: 0.02
  shared: false
  tandem: {low: 0.2, high: 1.0, sharpness: null}
optimizer: {lr: 0.005, weight_decay: 0.01, schedule: cosine, warmup: 0.03}
