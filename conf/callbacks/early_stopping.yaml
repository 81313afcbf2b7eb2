early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: val/objective # the main validation score, signed so that lower is better; or val/NAME
  mode: auto # the direction of that score; or min, or max
  patience: 3 # validations without a gain
  min_delta: 0.0
