# Single steps; the last state is directed, and the others diffuse.
_target_: sptlab.components.DriftHmm
dwell: 100.0 # frames, to start from
iterations: 100
tolerance: 0.2 # nats
