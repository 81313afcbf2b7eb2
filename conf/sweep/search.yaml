# @package _global_
# Bayesian search, which every search space starts from. Alone, it searches the command line's ranges.
defaults:
  - override /hydra/sweeper: optuna
  - override /hydra/sweeper/sampler: parallel_tpe

hydra:
  sweeper:
    n_trials: 40
    n_jobs: 4 # trials that are drawn together, and so may run together
    sampler: {seed: 0}
