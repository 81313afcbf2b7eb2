# @package _global_
defaults:
  - override /data: anomalous
  - override /model: anomalous
  - override /evaluator: anomalous

name: anomalous
trainer:
  max_steps: 3000
  validations: 5
  gradient_clip_val: 1.0
