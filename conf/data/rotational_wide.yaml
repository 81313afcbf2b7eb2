defaults: [trap_wide, _self_]
trap:
  field: rotational
  dims: 2
  parameters:
    k: {range: [0.001, 5.0], unit: fN/µm, spacing: log}
    gamma_omega: {range: [-2.0, 2.0], unit: fN/µm, spacing: symlog}
