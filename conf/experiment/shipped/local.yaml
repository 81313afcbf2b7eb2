# @package _global_
defaults:
  - /model@baselines.whole_track_msd: whole_track_msd
  - override /data: movies_large
  - override /model: local
  - override /evaluator: local

name: shipped/local
model:
  network:
    frame_width: 64
    cell_width: 96
    encoder: [1, 2]
    decoder: [1, 2, 4]
    layers: 5
trainer:
  max_steps: 30000
  gradient_clip_val: 1.0
