# @package _global_
defaults:
  - /model@baselines.whole_track_msd: whole_track_msd
  - override /data: movies
  - override /model: local
  - override /evaluator: local

name: shipped/local
data:
  experiment_rows: [1, 16]
  batch_size: 16
model:
  network:
    frame_width: 40
    cell_width: 64
    layers: 3
trainer:
  max_steps: 10000
  gradient_clip_val: 1.0
