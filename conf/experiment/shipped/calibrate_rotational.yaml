# @package _global_
defaults:
  - override /data: rotational_wide
  - override /model: calibrate_wide
  - override /evaluator: calibration

name: shipped/calibrate_rotational
evaluator:
  errors: {k: ln, gamma_omega: 0.1}
trainer:
  max_steps: 4000
  validations: 4
