# Whole tracks of a slow and a fast variant of four-state switching diffusion, in µm.
_target_: sptlab.components.VariantsData
diffusion: [0.006, 0.025, 0.1, 0.4] # µm²/s
redraw: 0.1
variants:
  slow: {occupancy: [0.5, 0.45, 0.05, 0.0], alpha: 1.0}
  fast: {occupancy: [0.0, 0.0, 0.5, 0.5], alpha: 1.0}
frames: 40
dims: 2
dt: 0.1
localization_error: 0.0 # µm
folds: 5
scored_folds: 5
test_size: 10000 # tracks in all the folds together
validation_size: 4000 # further tracks, in no fold
batch_size: 128
