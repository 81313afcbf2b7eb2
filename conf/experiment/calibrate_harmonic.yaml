# @package _global_
defaults:
  - /model@baselines.variance: variance
  - /model@baselines.autocorrelation: autocorrelation
  - /model@baselines.power_spectrum: power_spectrum
  - /model@baselines.forma: forma
  - /model@baselines.likelihood: trap_likelihood
  - override /data: harmonic
  - override /model: calibrate
  - override /evaluator: calibration

name: calibrate_harmonic
evaluator:
  errors: {k: ln}
trainer:
  max_steps: 2000
  validations: 4
