# @package _global_
defaults:
  - /model@baselines.feedforward_1d: feedforward_1d
  - /model@baselines.feedforward_2d: feedforward_2d
  - /model@baselines.msd_fit: msd_fit
  - /model@baselines.likelihood: likelihood
  - override /data: fbm_hosking
  - override /model: hurst_radial

name: paper/hurst
trainer:
  max_steps: 6000
