_target_: sptlab.training.clustering.WindowKMeans
features: raw # rotated and mirrored positions
window: ${data.window}
