defaults: [trap_formula, _self_]
function:
  method: square_wave
