# The 17 features, standardised, and a logistic regression.
_target_: sptlab.components.FingerprintEstimator
recipe:
  added: false
  hmm: true
  top: null
  logarithms: false
  clip: 0.0
  shrinkage: 0.0
  classifier: logistic
  C: 1.0
