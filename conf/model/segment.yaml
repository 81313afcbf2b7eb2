_target_: sptlab.components.SegmentEstimator
network:
  window: 30 # points
  lags: [1, 2, 4, 8, 15]
  hidden: 32
  layers: 1
  latent: 8
  dropout: 0.0
  kl_weight: 0.1
  kmeans_weight: 0.05
  kmeans_rank: 3
optimizer: {lr: 0.01, weight_decay: 0.01, schedule: cosine, warmup: 0.05}
finder:
  kind: chain
  lags: [1, 2, 3, 5, 8, 13, 21] # frames that a state's law of motion looks back over
  freedom: 7.0 # of the Student-t innovations
  lighter_tails: [15.0, 40.0, 300.0] # freedoms that are also tried when switches are counted
  shortest_stay: 5 # frames; without it, a stray point would pass for a visit to a faster state
  trial_iterations: 6 # of each start, after which the better one goes on
  iterations: 30
  tolerance: 0.5 # nats
  final_iterations: 100 # for the states that are kept
  final_tolerance: 0.001
  fine_clusters: 12 # among which a rare state is looked for
  most_states: 6 # these three apply when the number is chosen
  least_dwell: 10.0 # frames
  least_confidence: 0.8
states: known # as many as the data set has; or a number, or auto
seeds: 1
