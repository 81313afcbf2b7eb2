# Brownian motion, circles and jumps of the same mean squared step.
_target_: sptlab.simulate.switching.Patterns
duration: [30, 90] # frames until the pattern is drawn anew
half_turn: 30
frames: 10000
dims: 2
noise: 0.0 # σ / √(2DΔt)
window: 30
batch_size: 128
train_size: 20
validation_size: 20
test_size: 20
