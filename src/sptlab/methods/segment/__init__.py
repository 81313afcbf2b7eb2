"""Segmentation of tracks into states of motion, without labels."""
