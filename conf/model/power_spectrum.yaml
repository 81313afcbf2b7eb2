defaults: [trap_formula, _self_]
function:
  method: power_spectrum
