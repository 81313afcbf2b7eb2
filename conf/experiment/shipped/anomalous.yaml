# @package _global_
defaults:
  - override /data: anomalous
  - override /model: anomalous
  - override /evaluator: anomalous

name: shipped/anomalous
data:
  batch_size: 96
model:
  network:
    attention_layers: 2
    dense_width: 128
  optimizer:
    lr: 0.004
trainer:
  max_steps: 30000
  validations: 10
  gradient_clip_val: 1.0
