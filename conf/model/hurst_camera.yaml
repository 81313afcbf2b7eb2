# The default network, told the window's length, dimension and camera.
defaults: [hurst, _self_]
network:
  features: dot_products_and_camera
optimizer:
  lr: 0.005
