defaults: [trap, _self_]
trap:
  field: harmonic
  dt: 0.01
  parameters:
    k: {range: [0.316228, 316.228], unit: fN/µm, spacing: log}
  friction: [1.79071, 1.97920]
