# @package _global_
defaults:
  - /model@baselines.msd_fit: msd_fit
  - /model@baselines.likelihood: likelihood
  - override /data: fbm_wide
  - override /model: hurst_camera

name: shipped/hurst
trainer:
  max_steps: 80000
