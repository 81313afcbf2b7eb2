# Experiments of up to 25000 points, in batches for a GPU.
defaults: [movies, _self_]
subdiffusive_share: 0.15
experiment_rows: [1, 48]
batch_size: 192
validation_size: 4000
test_size: 10000
