# A lone LSTM that predicts a window's last point; its last state is the latent.
defaults: [deep_sees, _self_]
network:
  learns: last_point
