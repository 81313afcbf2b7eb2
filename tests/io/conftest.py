from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def write():
    """Save text or bytes under a name in the test's folder."""

    def write(name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def msd():
    """The MSD at one lag over all pairs, and their number, by a plain join on frames."""

    def msd(tracks, lag):
        points = tracks.to_frame().set_index(["file", "track", "frame"])
        later = points.rename(index=lambda frame: frame - lag, level="frame")
        squares = np.square((later - points).dropna()).sum(axis=1)
        return squares.mean(), len(squares)

    return msd
