# Two states with the same step size, which no linear law without handedness tells apart.
_target_: sptlab.components.SameStepsData
pattern: swirl # or rail, stride, zigzag, bursts
dwell: 150.0 # frames
frames: 600
dims: 2
noise: 0.2 # σ over the root mean square step on an axis
window: 30
batch_size: 128
train_size: 36000 # points, as are the other sizes; in whole tracks
validation_size: 36000
test_size: 36000
