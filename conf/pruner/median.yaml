# Ends a trial whose validation score is worse than the median of the others at the same step.
_target_: optuna.pruners.MedianPruner
n_startup_trials: 4 # finished trials before any is pruned
n_warmup_steps: 0 # training steps before a trial can be pruned
