# fBm or scaled Brownian motion that turns Brownian. A pair is a range; one number fixes the value.
_target_: sptlab.components.TransitionData
steps: 1700 # the paper also trains on 2000 and 2300
dims: 1
processes: [fbm, sbm] # also box, well and directed
alpha: [[0.2, 0.75], [1.25, 1.8]]
half_width: [1.0, 6.0] # of a box or well, in Brownian steps; log-uniform
speed: [0.15, 2.0] # of directed motion, in Brownian steps per frame; log-uniform
change: # as shares of the length
  uniform: [0.0, 0.82]
  gaussian: null # [mean, standard deviation]
  at_once: 0.0
  never: 0.0
standardised: 1.0
flaws: null
batch_size: 32
validation_size: 1000
test_size: 10000
