# @package _global_
defaults:
  - /model@baselines.msd_fit: msd_fit
  - /model@baselines.likelihood: likelihood
  - override /data: fbm
  - override /model: hurst

name: hurst
