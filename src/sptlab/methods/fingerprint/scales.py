"""Files that state no unit may be in different ones, which any classifier would find."""

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.methods.fingerprint.measured import Measured

IMPOSSIBLE = 300  # no camera follows steps so different at one frame rate; nm and µm are 1000 apart
SUSPECT = 4  # a pixel is seldom over a quarter of a µm


def check_scales(measured: Measured) -> list[str]:
    """Refuse, or note, files whose steps and whose fields of view differ by the same factor."""
    tracks = measured.tracks
    step = measured.own["meanSL"].groupby(tracks.source).median()
    places = pd.Series(tracks.positions[tracks.offsets[:-1], 0]).groupby(tracks.source)
    field, ends = places.max() - places.min(), [step.idxmax(), step.idxmin()]
    ratio, (large, small) = step.max() / step.min(), (tracks.sources[k].name for k in ends)
    fact = f"The steps of {large} are {ratio:.3g} times those of {small}"
    mend = "Convert the files to one unit, or state each one's in its header, as in `x (nm)`."
    if ratio > IMPOSSIBLE:
        raise SptlabError(f"{fact}, so they must be in different units. {mend}")
    wide, narrow = field[ends]
    if ratio > SUSPECT and narrow > 0 and np.isclose(wide / narrow, ratio, rtol=0.5):
        return [f"{fact}, and so is its field of view. Are they in different units? {mend}"]
    return []
