# @package _global_
defaults:
  - /model@baselines.forma: forma
  - /model@baselines.likelihood: trap_likelihood
  - override /data: rotational
  - override /model: calibrate
  - override /evaluator: calibration

name: calibrate_rotational
evaluator:
  errors: {k: ln, gamma_omega: 20.0}
trainer:
  max_steps: 3000
  validations: 4
