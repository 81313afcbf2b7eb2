# @package _global_
# What an experiment with a force field of your own starts from.
defaults:
  - override /data: trap
  - override /model: calibrate
  - override /evaluator: calibration

data:
  validation_size: 2000
  test_size: 10000
model:
  network:
    features: general
    centre: mean
trainer:
  max_steps: 1000
  validations: 4
