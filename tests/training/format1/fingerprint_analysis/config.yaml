method: fingerprint
files:
- labelled.csv
dt: 0.01
unit: µm
seed: 0
drift: false
conditions: auto
min_points: 10
recipe: default
permutations: 199
clusters: null
weights: null
