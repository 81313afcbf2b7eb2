# Your own tracks.
_target_: sptlab.components.RecordedData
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
validation_size: 10000 # at most so many windows
test_size: 100000
batch_size: 256
