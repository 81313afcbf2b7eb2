# k-means on the tracks that the published network gives back.
defaults: [kmeans_raw, deep_sees@denoiser, _self_]
