# Anomalous diffusion, as the first AnDi challenge and as laboratories record it.
_target_: sptlab.components.AnomalousData
steps: [9, 1023] # frames from a track's first point to its last
dims: [1, 3]
gap_share: 0.25 # of the tracks
batch_size: 64
validation_size: 4500
test_size: 18000
