# Any window, dimension and camera: the prior of the shipped weights.
defaults: [fbm, _self_]
steps: [5, 100]
dims: [1, 3]
step_size: 1.0
exposure: [0.0, 1.0]
localization_error: [0.02, 3.0]
ideal_share: 0.2
batch_size: 128
validation_size: 20000
