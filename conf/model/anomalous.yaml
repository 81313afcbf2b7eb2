_target_: sptlab.components.AnomalousEstimator
network:
  _target_: sptlab.components.AnomalousNetwork
  axis_width: 24
  axis_layers: 1
  track_width: 32
  track_layers: 1
  attention_width: 64
  attention_layers: 1
  dense_width: 96
optimizer:
  _target_: sptlab.components.Muon
  lr: 0.005
  weight_decay: 0.02
  schedule: cosine
  warmup: 0.02
