# Subdiffusive, Brownian and superdiffusive fBm with equal step sizes, one after another.
_target_: sptlab.components.FbmRegimesData
alpha: {sub: 0.5, normal: 1.0, super: 1.5}
angle_alpha: null
angle_step: 1.0 # degrees
sequences: [[sub, normal, super]]
switch: null
frames: 60000
dims: 2
noise: 1.0 # σ over the step size
window: 40
batch_size: 128
train_size: 60000 # points, as are the other sizes; in whole tracks
validation_size: 60000
test_size: 60000
