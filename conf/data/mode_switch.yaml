# Short tracks with one switch among immobile, confined, free and directed motion.
_target_: sptlab.components.ModeSwitchData
diffusion: 2.0 # pixels² per frame
confinement: 0.7 # CE = √(4DΔt) / radius
drift: 0.8 # DE = vΔt / √(4DΔt)
sequences: [[confined, free], [confined, directed], [free, directed]]
switch: [20, 180]
frames: 200
dims: 2
noise: 0.75 # σ / √(2DΔt)
window: 30
batch_size: 128
train_size: 120000 # points, as are the other sizes; in whole tracks
validation_size: 120000
test_size: 120000
