# Windows of your own tracks, with the class of each in the column `label`.
_target_: sptlab.components.RecordedData
path: ??? # a file, a folder, a glob, or a list of them
read: {dt: null, pixel_size: null, unit: null}
targets: {label: label}
steps: 29
split_by: track # or file
validation_share: 0.15
test_share: 0.15
validation_size: 10000 # at most so many windows
test_size: 100000
batch_size: 128
