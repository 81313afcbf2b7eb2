"""The labels of the second AnDi challenge (Muñoz-Gil et al., Nat. Commun. 16, 6749, 2025)."""

import numpy as np
from numba import njit

STATES = ("immobile", "confined", "free", "directed")
IMMOBILE, CONFINED, FREE, DIRECTED = range(4)
DIRECTED_ALPHA = 1.9  # free motion with at least this exponent is called directed
SHORTEST_SEGMENT = 3  # points
RAREST_STATE = 0.01  # the share of an experiment's points that a state needs to be counted
MOST_POPULATIONS = 5  # the most states that one experiment is taken to have


@njit(cache=True, nogil=True)
def smooth_labels(labels: np.ndarray) -> np.ndarray:
    """One track's labels without the visits that are too short to see.

    As in the challenge, each point takes the commonest of the five labels around it, and a tie goes
    to the label that the track showed first. A run of under three points then joins the run before
    it, or the run after it at the start of the track.
    """
    points = len(labels)
    first_seen = np.zeros(labels.max() + 1, np.int64)
    for point in range(points - 1, -1, -1):
        first_seen[labels[point]] = point
    smooth = labels.copy()
    for point in range(points):
        low, high = max(point - 2, 0), min(point + 3, points)
        best = -points
        for candidate in range(low, high):
            votes = 0
            for other in range(low, high):
                votes += labels[other] == labels[candidate]
            score = votes * points - first_seen[labels[candidate]]
            if score > best:
                best, smooth[point] = score, labels[candidate]
            if votes >= 3:
                break
    start = 0
    for end in range(1, points + 1):
        if end < points and smooth[end] == smooth[start]:
            continue
        if end - start < SHORTEST_SEGMENT and (start > 0 or end < points):
            smooth[start:end] = smooth[start - 1] if start > 0 else smooth[end]
            if start == 0:
                continue
        start = end
    return smooth
