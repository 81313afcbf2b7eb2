name: hurst
seed: 2
out: sweep
baselines:
  msd_fit:
    _target_: sptlab.training.estimators.Formula
    function:
      _target_: sptlab.classical.hurst.msd_estimate
      _partial_: true
      lags: 3
  likelihood: null
data:
  _target_: sptlab.simulate.fbm.Fbm
  steps: 15
  dims: 2
  hurst:
  - 0.0
  - 1.0
  step_size:
  - 0.1
  - 10.0
  exposure: 0.0
  localization_error: 0.0
  ideal_share: 0.0
  batch_size: 32
  validation_size: 200
  test_size: 100
model:
  _target_: sptlab.training.estimators.Trained
  network:
    _target_: sptlab.networks.hurst.HurstNetwork
    features: dot_products
    recurrent:
    - 4
    dense:
    - 4
    activation: silu
    dropout: 0.0
    shared: true
    tandem:
      low: 0.2
      high: 0.8
      sharpness: 6.0
  optimizer:
    lr: 0.008
    weight_decay: 0.01
    schedule: cosine
    warmup: 0.03
evaluator:
  _target_: sptlab.evaluation.regression.Regression
  target: hurst
trainer:
  max_steps: 20
  validations: 2
  accelerator: auto
  devices: 1
  capture: false
  log_every_n_steps: 50
  enable_progress_bar: false
logger:
  _target_: sptlab.training.monitors.Local
