# Any bead, frame rate and camera: the priors of the shipped weights. Their units are set by
# dt = 1 s, friction = 1 fN s/µm and kT = 1 fN µm, so a stiffness here is k dt / γ, a length is in
# √(D dt) and a time is in frames.
defaults: [trap, _self_]
trap:
  dt: 1.0
  temperature: 72.4297
  friction: 1.0
  exposure: [0.0, 1.0]
  noise: [0.0, 0.7]
samples: [200, 1000]
test_size: 20000
