# fBm in cages, with hops between them after heavy-tailed waits. A pair is a range to draw from.
_target_: sptlab.components.GelData
steps: 1000
dims: 2
hurst: [0.15, 0.35]
step_size: [0.005, 0.05] # per axis, log-uniform
tail: 0.7 # below 1, the mean wait is infinite
shortest_wait: 100.0 # frames
hop_frames: 100 # 1 gives the jumps of a plain CTRW
hop_size: 25.0 # in steps of the fBm
batch_size: 32
validation_size: 100
test_size: 1000
