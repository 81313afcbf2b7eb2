# Your own tracks.
_target_: sptlab.components.RecordedData
path: ??? # a file, a folder, a glob, or a list of them
read: # options of sptlab.read; add another with +data.read.NAME=
  dt: null
  pixel_size: null
  unit: null
targets: # the column with each truth; null is the column of that name, if the run needs it
  hurst: null
  anomalous: null
  k: null
  state: null
  label: null
steps: null # of a window; null leaves it to the model, which may take whole tracks
split_by: track # or file
validation_share: 0.15
test_share: 0.15
validation_size: 10000 # at most so many windows or tracks
test_size: 100000
batch_size: null # that of the experiment
