_target_: sptlab.components.SegmentEstimator
network:
  window: ${oc.select:data.window,30}
  positions: aligned # rotated and mirrored; or shifted, or unused
  channels: [] # [angle] for data=fbm_regimes_angle
  learns: window
  hidden: 128
  layers: 2
  latent: 20
  dropout: 0.2
  kl_weight: 1.0
  kmeans_weight: 0.05
  kmeans_rank: 10 # the paper says only that it exceeds the number of clusters
optimizer: {lr: 0.0005, weight_decay: 0.0, schedule: constant, warmup: 0.0}
finder:
  kind: cosine
  most_states: 10 # in the table of criteria
  mask: null # Brownian windows to leave out, such as {alpha: 0.2, error: 0.2}
states: known
seeds: 1
