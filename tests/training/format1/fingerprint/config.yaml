name: fingerprint
seed: 0
out: fingerprint
baselines:
  paper:
    _target_: sptlab.training.fingerprint.Fingerprinter
    recipe:
      added: false
      hmm: true
      top: null
      logarithms: false
      clip: 0.0
      shrinkage: 0.0
      classifier: logistic
      C: 1.0
data:
  _target_: sptlab.simulate.conditions.Variants
  diffusion:
  - 0.006
  - 0.025
  - 0.1
  - 0.4
  redraw: 0.1
  variants:
    slow:
      occupancy:
      - 0.5
      - 0.45
      - 0.05
      - 0.0
      alpha: 1.0
    fast:
      occupancy:
      - 0.0
      - 0.0
      - 0.5
      - 0.5
      alpha: 1.0
  frames: 40
  dims: 2
  dt: 0.1
  localization_error: 0.0
  folds: 5
  scored_folds: 2
  test_size: 150
  validation_size: 40
  batch_size: 128
model:
  _target_: sptlab.training.fingerprint.Fingerprinter
  recipe:
    added: true
    hmm: true
    top: null
    logarithms: true
    clip: 0.002
    shrinkage: 0.2
    classifier: logistic
    C: 1.0
evaluator:
  _target_: sptlab.evaluation.fingerprint.Folds
  shrinkage: 0.2
  names: []
trainer:
  max_steps: 600
  validations: 10
  accelerator: auto
  devices: 1
  capture: false
  log_every_n_steps: 50
  enable_progress_bar: false
logger:
  _target_: sptlab.training.monitors.Local
