# @package _global_
# Stop at the operation that first gives NaN.
defaults: [default, _self_]
trainer:
  accelerator: cpu
  detect_anomaly: true
