# The paper's fixed training set, with the validation and test sets of `fbm`.
defaults: [fbm, _self_]
_target_: sptlab.components.HoskingFbmData
train_size: 10000
batch_size: 64
