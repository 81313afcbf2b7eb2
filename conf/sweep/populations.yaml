# @package _global_
# How many states to allow, what to assume of the microscope, and where bound ends.
defaults:
  - search
  - override /experiment: populations

hydra:
  sweeper:
    params:
      model.most_states: range(2, 6)
      model.depth: interval(0.4, 1.2)
      model.exposure_share: interval(0.0, 1.0)
      model.bound_below: tag(log, interval(0.03, 0.5))
