# @package _global_
# A whole run in seconds, to check a config.
trainer:
  max_steps: 20
  validations: 2
data:
  batch_size: 32
  validation_size: 200
  test_size: 500
