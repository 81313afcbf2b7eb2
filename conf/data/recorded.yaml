# Your own tracks.
_target_: sptlab.training.data.Recorded
path: ??? # a file, a folder, a glob, or a list of them
read: # options of sptlab.read; add another with +data.read.NAME=
  dt: null
  pixel_size: null
  unit: null
targets: # what the model calls it: the column that holds it
  hurst: hurst
steps: 15
split_by: track # or file
validation_share: 0.15
test_share: 0.15
batch_size: 256
