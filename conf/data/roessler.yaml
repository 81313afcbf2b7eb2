defaults: [lorenz, _self_]
flow: roessler
constants: [0.2, 0.2, 5.7] # a, b, c
dt: 0.1
