# @package _global_
defaults:
  - override /data: harmonic_wide
  - override /model: calibrate_wide
  - override /evaluator: calibration

name: shipped/calibrate_harmonic
evaluator:
  errors: {k: ln}
trainer:
  max_steps: 4000
  validations: 4
