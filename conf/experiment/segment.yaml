# @package _global_
defaults:
  - /model@baselines.autoregressive_hmm: autoregressive_hmm
  - /model@baselines.kmeans_log_msd: kmeans_log_msd
  - override /data: slow_fast
  - override /model: segment
  - override /evaluator: segmentation

name: segment
data:
  batch_size: 20
trainer:
  max_steps: 1000
  gradient_clip_val: 5.0
