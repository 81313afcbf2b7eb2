_target_: sptlab.components.LocalEstimator
network:
  _target_: sptlab.components.LocalNetwork
  filters: 16
  frame_width: 32
  cell_width: 48
  encoder: [1]
  decoder: [1, 2]
  layers: 2
  context: true
optimizer:
  _target_: sptlab.components.Muon
  lr: 0.005
  weight_decay: 0.02
  schedule: cosine
  warmup: 0.01
