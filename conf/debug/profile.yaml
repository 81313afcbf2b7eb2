# @package _global_
# Where the time of a training step goes.
defaults: [default, _self_]
trainer:
  max_steps: 200
  profiler: simple
