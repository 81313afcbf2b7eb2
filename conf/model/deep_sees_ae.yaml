# An LSTM autoencoder: no sampling, no prior and no k-means loss.
defaults: [deep_sees, _self_]
network:
  kl_weight: 0.0
  kmeans_weight: 0.0
