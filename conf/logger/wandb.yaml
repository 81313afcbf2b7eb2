_target_: sptlab.components.WandbLogger
project: sptlab
entity: null
mode: null # WANDB_MODE if set; else online when logged in, and offline when not
group: null # the name of the sweep's folder
tags: [] # beside the experiment's name
log_model: false # send the weights as an artifact
timeout: 30 # seconds to wait for the server before going offline
