# Successive halving in several brackets (Li et al., 2018). Its resource is the training step.
_target_: optuna.pruners.HyperbandPruner
min_resource: 400
reduction_factor: 3
