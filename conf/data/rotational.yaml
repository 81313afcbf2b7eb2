defaults: [trap, _self_]
trap:
  field: rotational
  dims: 2
  dt: 0.05
  parameters:
    k: {range: [2.0, 200.0], unit: fN/µm, spacing: log}
    gamma_omega: {range: [-50.0, 50.0], unit: fN/µm, spacing: linear}
  friction: [2.20540, 2.69549]
