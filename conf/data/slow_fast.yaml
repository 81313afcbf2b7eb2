# Four-state switching diffusion in µm: a slow variant, then a fast one.
_target_: sptlab.components.SlowFastData
diffusion: [0.006, 0.025, 0.1, 0.4] # µm²/s
occupancy:
  slow: [0.5, 0.45, 0.05, 0.0]
  fast: [0.0, 0.0, 0.5, 0.5]
redraw: 0.1
dt: 0.03333333333333333
sequences: [[slow, fast]] # [[slow], [fast]] gives tracks of one variant each
switch: null # equal parts; or the range of the frame in which the second begins
frames: 40000
dims: 2
noise: 1.0 # σ / √(2DΔt), with the mean of the four D
window: 30
batch_size: 128
train_size: 40000 # points, as are the other sizes; in whole tracks
validation_size: 40000
test_size: 40000
