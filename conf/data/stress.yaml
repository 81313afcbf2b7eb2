# Anomalous, confined, directed and normal diffusion, with a low localisation error.
_target_: sptlab.components.ModesData
diffusion: 9.0 # µm²/s; a step is 0.77 µm on each axis
activity: [1.0, 17.0] # v²T / 4D, with T the track's duration
boundedness: [1.0, 6.0] # DT / radius²
alpha: [0.3, 0.7]
frames: 100
dims: 2
dt: 0.03333333333333333
localization_error: 0.15 # µm
folds: 5
scored_folds: 5
test_size: 8000 # tracks in all the folds together
validation_size: 2000 # further tracks, in no fold
batch_size: 64
