# Fractional Brownian motion. A pair is a range to draw from; one number fixes the value.
_target_: sptlab.components.FbmData
steps: 15
dims: 2
hurst: [0.0, 1.0]
step_size: [0.1, 10.0] # per axis, log-uniform, so that it says nothing about H
exposure: 0.0 # share of the frame for which the shutter is open
localization_error: 0.0 # per axis, in the unit of step_size; a range is log-uniform
ideal_share: 0.0 # chance that a track has no blur; likewise, no localisation error
batch_size: 256
validation_size: 10000
test_size: 100000
