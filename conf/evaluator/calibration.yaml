_target_: sptlab.evaluation.calibration.Calibration
errors: ??? # parameter: ln, log10, or the unit in which its difference counts
parameters: ${data.trap.parameters}
