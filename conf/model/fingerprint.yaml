# `sptlab analyze fingerprint` uses this recipe too.
_target_: sptlab.components.FingerprintEstimator
recipe:
  added: true # six features beside the paper's 17
  hmm: true
  top: null # keep only so many features, by their rank
  logarithms: true # of the features that are sizes
  clip: 0.002 # the share at each end of a feature that is pulled in
  shrinkage: 0.2 # of the discriminant that ranks the features
  classifier: logistic
  C: 1.0
