defaults: [trap_formula, _self_]
function:
  method: forma
