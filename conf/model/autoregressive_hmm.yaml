# The autoregressive hidden Markov model: a linear law of motion for each state, and no network.
_target_: sptlab.components.SegmentEstimator
finder:
  kind: chain
  window: 30 # points in the windows whose clusters start the search; a network's own if there is one
  lags: [1, 2, 3, 5, 8, 13, 21] # frames that a state's linear law looks back over
  freedom: 7.0 # degrees of freedom of the Student-t innovations
  lighter_tails: [15.0, 40.0, 300.0] # those that are also tried to predict steps and count switches
  shortest_stay: 5 # frames; without it, a stray point would pass for a visit to a faster state
  trial_iterations: 6 # of each start, after which the best one goes on
  iterations: 30
  tolerance: 0.5 # nats
  final_iterations: 100 # for the states that are kept
  final_tolerance: 0.01
  fine_clusters: 12 # among which a rare state is looked for
  most_states: 6 # these three apply when the number is chosen
  least_dwell: 10.0 # frames
  least_confidence: 0.8
states: known # as many as the data set has; or a number, or auto
seeds: 1
