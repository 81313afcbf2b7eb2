# The default network, blind to the scale and the centre.
defaults: [calibrate, _self_]
network:
  centre: mean
  scale_free: true
