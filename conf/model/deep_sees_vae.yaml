# The LSTM-VAE without the k-means loss.
defaults: [deep_sees, _self_]
network:
  kmeans_weight: 0.0
