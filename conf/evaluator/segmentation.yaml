_target_: sptlab.evaluation.segmentation.Segmentation
