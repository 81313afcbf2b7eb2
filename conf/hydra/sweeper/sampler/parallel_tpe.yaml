# The Tree-structured Parzen Estimator, set so that trials which run together keep apart.
defaults: [tpe, _self_]
n_startup_trials: 8 # drawn at random
constant_liar: true
