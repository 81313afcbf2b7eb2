# @package _global_
defaults:
  - /model@baselines.kmeans_raw: kmeans_raw
  - /model@baselines.kmeans_velocity: kmeans_velocity
  - /model@baselines.kmeans_msd: kmeans_msd
  - /model@baselines.kmeans_log_msd: kmeans_log_msd
  - /model@baselines.drift_hmm: drift_hmm
  - /model@baselines.dcmss: dcmss
  - override /data: slow_fast
  - override /model: deep_sees
  - override /evaluator: segmentation

name: paper/segment
data:
  batch_size: 50
trainer:
  max_steps: 160000 # 200 epochs of 40000 windows
  gradient_clip_val: 5.0
  gradient_clip_algorithm: value
