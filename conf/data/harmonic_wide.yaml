defaults: [trap_wide, _self_]
trap:
  field: harmonic
  parameters:
    k: {range: [0.0003, 5.0], unit: fN/µm, spacing: log}
