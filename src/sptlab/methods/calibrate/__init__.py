"""Calibration of a trap's force field and of the bead's friction."""
