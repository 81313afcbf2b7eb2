"""Processes and the camera that records them."""
