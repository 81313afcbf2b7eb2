"""Statistics that several methods use: the MSD, the camera, likelihoods, HMMs and intervals."""
