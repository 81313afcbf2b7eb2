# @package _global_
# The second stage of the shipped weights: give init= the run of shipped/local. It has more blurred
# subdiffusion, which the first stage takes for confinement.
defaults: [shipped/local, _self_]

name: shipped/local_tuned
data:
  kinds: {single_state: 0.3, multi_state: 0.28, dimers: 0.15, traps: 0.11, compartments: 0.16}
  ideal_share: 0.3
  subdiffusive_share: 0.3
  experiment_rows: [1, 10]
model:
  optimizer:
    lr: 0.002
trainer:
  max_steps: 5000
