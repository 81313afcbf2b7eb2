_target_: sptlab.components.NetworkPerFold
network:
  _target_: sptlab.components.Classifier
  kind: cnn
  widths: [32, 32, 32, 32]
  classes: 4 # at most
optimizer: {lr: 0.01, weight_decay: 0.05, schedule: cosine, warmup: 0.05}
