"""Local analysis: α, K, the state of motion and the change points, frame by frame."""
