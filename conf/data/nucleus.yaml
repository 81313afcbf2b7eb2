# Cells with bound and mobile molecules, filmed in a thin focus. Units are µm and seconds.
_target_: sptlab.components.NucleusData
tracks_per_cell: 3000
bound_fraction: [0.05, 0.85]
bound_d: [0.0, 0.02]
mobile_d: [1.5, 6.0]
exchange: [0.0, 20.0] # the rate at which a molecule draws its state anew
spread: [0.0, 0.6] # of ln D between molecules
error: [0.025, 0.04]
error_spread: [0.0, 0.25] # of ln(error) between molecules
exposure_share: [0.0, 0.5]
dt: 0.0075
depth: 0.7
bleaching: 0.1 # chance per frame
missed: 0.0 # chance that a molecule in focus is not detected
memory: 0 # missing frames that the tracker bridges
batch_size: 256
validation_size: 24000 # tracks
test_size: 60000
