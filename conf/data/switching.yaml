# Two draws share the stiffness ranges: k_low takes the lower, so k_high is at least 2.25 k_low.
defaults: [trap, _self_]
trap:
  field: switching
  dt: 0.1
  parameters:
    k_low: {range: [2.96380, 93.7236], unit: fN/µm, spacing: log}
    k_high: {range: [6.66855, 210.878], unit: fN/µm, spacing: log}
    period: {range: [3.55656, 112.468], unit: s, spacing: log}
  friction: [2.63894, 4.90088]
