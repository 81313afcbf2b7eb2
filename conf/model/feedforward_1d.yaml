defaults: [feedforward_2d, _self_]
network:
  features: first_axis
