_target_: sptlab.components.NetworkEstimator
network:
  _target_: sptlab.components.HurstNetwork
  features: dot_products
  recurrent: [32, 32]
  dense: [64, 64, 64]
  activation: silu
  dropout: 0.0
  shared: true
  tandem: {low: 0.2, high: 0.8, sharpness: 6.0}
optimizer: {lr: 0.008, weight_decay: 0.01, schedule: cosine, warmup: 0.03}
