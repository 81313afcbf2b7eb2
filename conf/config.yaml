defaults:
  - _self_
  - data: fbm
  - model: hurst
  - evaluator: regression
  - trainer: default
  - logger: local
  - callbacks: null
  - pruner: null
  - experiment: null
  - sweep: null
  - debug: null
  - override hydra/job_logging: disabled

name: run
seed: 0
out: null # a new folder under outputs/
init: null # a run whose weights the model starts from
callbacks: {} # name -> a Lightning callback
pruner: {} # of a search; by default no trial is ended early
baselines: {} # name -> model, scored beside the model; null leaves one out
rank_by: null # the validation score that a sweep ranks and searches by; null takes the first

hydra:
  job:
    name: sptlab # as Slurm lists it
  output_subdir: null
  run:
    dir: ${out}
  sweep:
    dir: ${out}
    subdir: ${hydra.job.num}
