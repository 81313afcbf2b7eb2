defaults: [kmeans_raw, _self_]
features: msd
