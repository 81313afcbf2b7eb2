# @package _global_
# The widths and depths of the network's stages, and the learning rate.
defaults:
  - search
  - override /experiment: anomalous

hydra:
  sweeper:
    params:
      model.network.axis_width: choice(16, 24, 48)
      model.network.axis_layers: choice(0, 1, 2)
      model.network.track_width: choice(32, 64)
      model.network.track_layers: choice(0, 1, 2)
      model.network.attention_width: choice(32, 64, 128)
      model.network.attention_layers: choice(0, 1, 2, 3)
      model.optimizer.lr: tag(log, interval(0.001, 0.02))
