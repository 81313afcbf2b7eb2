# @package _global_
defaults:
  - override /data: switching_wide
  - override /model: calibrate_wide
  - override /evaluator: calibration

name: shipped/calibrate_switching
model:
  network:
    centre: peak
evaluator:
  errors: {k_low: ln, k_high: ln, period: ln}
trainer:
  max_steps: 5000
  validations: 4
