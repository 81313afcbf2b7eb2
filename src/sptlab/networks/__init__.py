"""Plain torch modules, their input features and the shipped weights."""
