_target_: sptlab.components.CalibrationEvaluator
errors: ??? # parameter: ln, log10, or the unit in which its difference counts
parameters: ${data.trap.parameters}
