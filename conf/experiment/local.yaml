# @package _global_
defaults:
  - /model@baselines.whole_track_msd: whole_track_msd
  - override /data: movies
  - override /model: local
  - override /evaluator: local

name: local
trainer:
  max_steps: 4000
  gradient_clip_val: 1.0
