"""Flat arrays of consecutive groups."""

import numpy as np


def rank_within(counts: np.ndarray) -> np.ndarray:
    """0, 1, ... within each of the consecutive groups of these sizes."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
