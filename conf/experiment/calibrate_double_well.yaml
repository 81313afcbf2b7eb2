# @package _global_
defaults:
  - /model@baselines.potential: potential
  - /model@baselines.extrema: extrema
  - override /data: double_well
  - override /model: calibrate
  - override /evaluator: calibration

name: calibrate_double_well
evaluator:
  errors: {L: 2.0, barrier: ln}
trainer:
  max_steps: 1500
  validations: 4
