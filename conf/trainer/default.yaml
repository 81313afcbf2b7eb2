# All but `validations` and `capture` go to Lightning's Trainer; add another of its arguments with +trainer.NAME=
max_steps: 4000
validations: 10 # each also writes a checkpoint
accelerator: auto
devices: 1 # with more, each draws batches of its own
capture: false # replay the step from a CUDA graph: true, false, or auto for wherever it can be
log_every_n_steps: 50
enable_progress_bar: true
