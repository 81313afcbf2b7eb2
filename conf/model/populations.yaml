_target_: sptlab.components.PopulationsEstimator
fewest_states: 1
most_states: 4
depth: null # of focus, in µm; null estimates it
exposure_share: null # of a frame; null estimates it
bound_below: null # a D; null is 0.1 µm²/s
