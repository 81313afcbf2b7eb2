# A bead in a force field; each field's own file fills in the rest. A pair is a range to draw from.
_target_: sptlab.components.TrapData
trap:
  field: ???
  dims: 1
  dt: ??? # s
  temperature: 300.0 # K
  parameters: ??? # name: {range, unit, spacing: linear, log or symlog}
  friction: ??? # fN s/µm; 1.885 for a radius of 100 nm in water
  exposure: 0.0 # share of the frame for which the shutter is open
  noise: 0.0 # localisation error, in free steps of √(2 D dt)
  substeps: 26 # per frame, for a field that is not linear
  settling: 200 # frames before the first, for a field of your own
samples: 1000 # a multiple of 200
batch_size: 256
batch_growth: [1] # times batch_size, in equal stages of the training
training_steps: ${trainer.max_steps}
validation_size: 10000
test_size: 100000
