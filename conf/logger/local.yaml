_target_: sptlab.components.LocalLogger
