# @package _global_
defaults:
  - /model@baselines.two_states: populations
  - override /data: nucleus
  - override /model: populations
  - override /evaluator: populations

name: populations
baselines:
  two_states: {fewest_states: 2, most_states: 2}
