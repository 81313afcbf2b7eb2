"""Diffusional fingerprinting: features of tracks that tell conditions apart."""
