# The LSTM-VAE whose latent holds a law of motion. Its states are searched for as the HMM's are.
defaults: [autoregressive_hmm, _self_]
network:
  window: 30 # points that the encoder reads
  positions: aligned # each step is seen from the one before; or unused
  channels: [] # [angle] for data=fbm_regimes_angle
  lags: [1, 2, 3, 4, 5, 6, 9, 14, 21] # frames that the decoder looks back over
  hidden: 32
  layers: 1
  latent: 8
  dropout: 0.0
  decoder_width: 48
  components: 6 # of the density of the next step
  kl_weight: 0.1 # with more, the decoder may ignore the latent; raised for windows under 30
  kmeans_weight: 0.05
  kmeans_rank: 3
optimizer: {lr: 0.01, weight_decay: 0.5, schedule: cosine, warmup: 0.05}
finder:
  kind: vae
