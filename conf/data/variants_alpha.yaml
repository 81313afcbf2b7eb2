# Three variants with the same four states and step lengths, which differ in persistence.
_target_: sptlab.components.VariantsData
diffusion: [0.006, 0.025, 0.1, 0.4] # µm²/s
redraw: 0.1
variants:
  sub: {occupancy: [0.25, 0.25, 0.25, 0.25], alpha: 0.5}
  normal: {occupancy: [0.25, 0.25, 0.25, 0.25], alpha: 1.0}
  super: {occupancy: [0.25, 0.25, 0.25, 0.25], alpha: 1.5}
frames: 40
dims: 2
dt: 0.1
localization_error: 0.0 # µm
folds: 5
scored_folds: 5
test_size: 15000 # tracks in all the folds together
validation_size: 6000 # further tracks, in no fold
batch_size: 128
