defaults: [trap, _self_]
trap:
  field: double_well
  dt: 0.05
  parameters:
    L: {range: [1.0, 3.0], unit: µm, spacing: linear}
    barrier: {range: [0.177828, 10.0], unit: kT, spacing: log}
  friction: [5.37212, 5.93761]
