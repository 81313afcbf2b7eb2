# Keeps the best checkpoints in checkpoints/kept/. The run ends with the weights of the best.
model_checkpoint:
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  monitor: val/objective # the main validation score, signed so that lower is better; or val/NAME
  mode: auto # the direction of that score; or min, or max
  save_top_k: 1
  save_on_train_epoch_end: false # but after each validation
