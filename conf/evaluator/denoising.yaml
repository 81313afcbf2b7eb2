_target_: sptlab.evaluation.denoising.Denoising
