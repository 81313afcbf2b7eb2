# @package _global_
defaults:
  - override /data: double_well_wide
  - override /model: calibrate_wide
  - override /evaluator: calibration

name: shipped/calibrate_double_well
model:
  network:
    centre: midpoint
evaluator:
  errors: {L: ln, barrier: ln}
trainer:
  max_steps: 6000
  validations: 4
