"""Molecular dynamics trajectories: a reader for each format, and what they share."""
