# Brownian motion, circles and jumps of the same mean squared step.
_target_: sptlab.components.PatternsData
duration: [30, 90] # frames until the pattern is drawn anew
half_turn: 30
frames: 10000
dims: 2
noise: 0.0 # σ / √(2DΔt)
window: 30
batch_size: 128
train_size: 200000 # points, as are the other sizes; in whole tracks
validation_size: 200000
test_size: 200000
