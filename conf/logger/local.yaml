_target_: sptlab.training.monitors.Local
