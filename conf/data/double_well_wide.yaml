defaults: [trap_wide, _self_]
trap:
  field: double_well
  parameters:
    L: {range: [3.0, 80.0], unit: µm, spacing: log}
    barrier: {range: [0.05, 12.0], unit: kT, spacing: log}
