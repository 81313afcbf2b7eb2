defaults: [trap_wide, _self_]
trap:
  field: switching
  parameters:
    k_low: {range: [0.004, 5.0], unit: fN/µm, spacing: log}
    k_high: {range: [0.006, 7.5], unit: fN/µm, spacing: log}
    period: {range: [28.0, 1400.0], unit: s, spacing: log}
