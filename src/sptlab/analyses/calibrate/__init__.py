"""Calibration of force fields."""
