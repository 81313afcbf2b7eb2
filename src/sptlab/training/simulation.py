"""`sptlab.simulate_tracks`, which draws tracks from any simulated data set of the configs."""

from dataclasses import replace

import numpy as np

from sptlab.errors import SptlabError
from sptlab.simulate.stream import EXPORT, Simulation
from sptlab.tracks import Tracks
from sptlab.training.config import Config, build, compose


def simulate_tracks(data: str, *overrides: str, tracks: int | None = None) -> Tracks:
    """Simulate tracks with their ground truth, as `sptlab simulate` does.

    Parameters
    ----------
    data : str
        The name of a data set; `sptlab simulate --help` lists them.
    *overrides : str
        Changes to its config, as on the command line: `data.hurst=0.3`, `seed=1`.
    tracks : int, optional
        The number of tracks; by default 1000, or fewer where they are very long.

    Returns
    -------
    Tracks
        Positions in the unit of the data set's config. The truth is in `channels`.

    Examples
    --------
    >>> import sptlab
    >>> tracks = sptlab.simulate_tracks("fbm", "data.hurst=0.25", "data.steps=99", tracks=20)
    >>> tracks.positions.shape, float(tracks.channels["hurst"][0])
    ((2000, 2), 0.25)
    """
    return tracks_of_config(compose([f"data={data}", *overrides]), tracks)


def tracks_of_config(config: Config, count: int | None) -> Tracks:
    """So many tracks of a config's data set, numbered from 0, which no fixed set holds."""
    data = None if "path" in config["data"] else build(config["data"], "data")
    if not isinstance(data, Simulation):
        raise SptlabError("This data set holds your own files; there is nothing to simulate.")
    if len(data.domain.dims) > 1:
        raise SptlabError("A file has one dimension. Choose it with data.dims=.")
    if count is not None and count < 1:
        raise SptlabError(f"tracks={count}: the number of tracks is 1 or more.")
    every = Tracks.concat(data.parts(count or data.export_size, EXPORT, config["seed"]))
    ids = np.arange(len(every))
    return replace(every, ids=ids, source=np.zeros_like(ids), sources=every.sources[:1])
