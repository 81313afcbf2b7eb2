_target_: sptlab.components.WindowKMeans
features: raw # rotated and mirrored positions
window: ${oc.select:data.window,30}
