# @package _global_
defaults:
  - /model@baselines.likelihood: square_wave
  - override /data: switching
  - override /model: calibrate
  - override /evaluator: calibration

name: calibrate_switching
evaluator:
  errors: {k_low: log10, k_high: log10, period: log10}
trainer:
  max_steps: 2500
  validations: 4
