name: changepoint
seed: 0
out: changepoint
baselines:
  likelihood_split:
    _target_: sptlab.training.estimators.Formula
    function:
      _target_: sptlab.classical.change.likelihood_split
      _partial_: true
data:
  _target_: sptlab.simulate.transition.Transition
  steps: 100
  dims: 1
  processes:
  - fbm
  - sbm
  alpha:
  - - 0.2
    - 0.75
  - - 1.25
    - 1.8
  half_width:
  - 1.0
  - 6.0
  speed:
  - 0.15
  - 2.0
  change:
    uniform:
    - 0.0
    - 0.82
    gaussian: null
    at_once: 0.0
    never: 0.0
  standardised: 1.0
  flaws: null
  batch_size: 32
  validation_size: 20
  test_size: 60
model:
  _target_: sptlab.training.estimators.Trained
  network:
    _target_: sptlab.networks.changepoint.ChangeNetwork
    block: 10
    recurrent:
    - 6
    dropout: 0.0
    smoothing: 1
    cautious_below: 1000
  optimizer:
    lr: 0.01
    weight_decay: 0.01
    schedule: cosine
    warmup: 0.03
evaluator:
  _target_: sptlab.evaluation.changepoint.ChangePoint
trainer:
  max_steps: 20
  validations: 2
  accelerator: auto
  devices: 1
  capture: false
  log_every_n_steps: 50
  enable_progress_bar: false
  gradient_clip_val: 1.0
logger:
  _target_: sptlab.training.monitors.Local
