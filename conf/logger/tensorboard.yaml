_target_: pytorch_lightning.loggers.TensorBoardLogger
save_dir: null # the run's folder
name: tensorboard
version: 0 # so that a resumed run goes on in the same curves
default_hp_metric: false
