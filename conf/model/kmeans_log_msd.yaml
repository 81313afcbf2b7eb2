defaults: [kmeans_raw, _self_]
features: log_msd
