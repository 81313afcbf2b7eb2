"""Grids and searches: many runs from one command, checked first, resumable and ranked."""
