# @package _global_
# The largest network under 3 MB. It is meant for a GPU, with +trainer.precision=bf16-mixed.
defaults:
  - override /data: anomalous
  - override /model: anomalous
  - override /evaluator: anomalous

name: anomalous_large
data:
  batch_size: 1024
model:
  network:
    axis_width: 48
    track_width: 64
    track_layers: 2
    attention_width: 128
    attention_layers: 3
    dense_width: 168
  optimizer:
    lr: 0.002
    weight_decay: 0.05
trainer:
  max_steps: 40000
  validations: 5
  gradient_clip_val: 1.0
