# @package _global_
defaults:
  - /experiment/calibrate_rotational
  - override /model: calibrate_raw

name: paper/calibrate_rotational
data:
  batch_size: 32
  batch_growth: [1, 4, 16, 64]
trainer:
  max_steps: 14800 # ten million trajectories
  validations: 20
