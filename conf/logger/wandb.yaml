_target_: sptlab.training.monitors.Wandb
project: sptlab
entity: null
mode: null # WANDB_MODE if set; else online when logged in, and offline when not
