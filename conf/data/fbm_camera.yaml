# Tracks as one camera would record them.
defaults: [fbm, _self_]
steps: 100
step_size: [0.5, 2.0]
exposure: 1.0
localization_error: 0.3
validation_size: 2000
test_size: 10000
