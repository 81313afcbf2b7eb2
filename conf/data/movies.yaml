# Whole experiments of the kinds in the second AnDi challenge, through any microscope.
_target_: sptlab.components.MoviesData
kinds: {single_state: 0.12, multi_state: 0.33, dimers: 0.23, traps: 0.15, compartments: 0.17}
frames: [60, 500]
dims: [1, 3]
planar_share: 0.7
ideal_share: 0.5
subdiffusive_share: 0.0
experiment_rows: [1, 8]
batch_size: 8 # rows of 512 frames
validation_size: 600
test_size: 2000
