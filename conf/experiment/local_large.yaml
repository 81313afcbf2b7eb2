# @package _global_
# The largest network under 3 MB. It is meant for a GPU, with +trainer.precision=bf16-mixed.
defaults:
  - /model@baselines.whole_track_msd: whole_track_msd
  - override /data: movies_large
  - override /model: local
  - override /evaluator: local

name: local_large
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
