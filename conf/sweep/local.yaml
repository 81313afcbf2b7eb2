# @package _global_
# The widths and depth of the network, whether tracks inform each other, and the learning rate.
defaults:
  - search
  - override /experiment: local

hydra:
  sweeper:
    params:
      model.network.frame_width: choice(24, 32, 48, 64)
      model.network.cell_width: choice(32, 48, 72, 96)
      model.network.layers: range(1, 6)
      model.network.filters: choice(8, 16, 32)
      model.network.context: choice(true, false)
      model.optimizer.lr: tag(log, interval(0.001, 0.02))
