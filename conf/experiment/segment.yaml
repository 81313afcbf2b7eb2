# @package _global_
defaults:
  - /model@baselines.kmeans_log_msd: kmeans_log_msd
  - override /data: slow_fast
  - override /model: segment
  - override /evaluator: segmentation

name: segment
trainer:
  max_steps: 300
