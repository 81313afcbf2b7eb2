_target_: sptlab.components.CrossValidationEvaluator
shrinkage: 0.2 # of the discriminant in the figures
names: [] # of the labels 0, 1, ... in the figures
