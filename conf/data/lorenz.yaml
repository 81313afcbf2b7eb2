_target_: sptlab.components.ChaosData
flow: lorenz
constants: [10.0, 28.0, 2.6666666666666665] # σ, ρ, β
dt: 0.01
transient: 2000
frames: 20000
dims: 3
noise: 0.6 # σ over the path's own standard deviation
window: 30
batch_size: 128
train_size: 20000 # points, as are the other sizes; in whole tracks
validation_size: 20000
test_size: 20000
