"""saspt and ExTrack on a file of two-state tracks, to set beside `analyze populations`.

Run it in an environment of its own, with saspt, extrack, numpy<2 and matplotlib<3.9:

python tests/benchmarks/bench_populations_peers.py tracks.csv

The file has the columns track, frame, x and y in µm, at 7.5 ms a frame and a depth of 0.7 µm.
"""

import sys
import time

import numpy as np
import pandas as pd

DT, DEPTH = 0.0075, 0.7


def with_saspt(points):
    """Its grid is narrowed around the true error, which makes it over ten times as fast."""
    from saspt import RBME, StateArray

    grid = np.geomspace(0.01, 100, 50)
    array = StateArray.from_detections(
        points.rename(columns={"track": "trajectory"}),
        likelihood_type=RBME,
        pixel_size_um=1,
        frame_interval=DT,
        focal_depth=DEPTH,
        diff_coefs=grid,
        loc_errors=np.linspace(0.025, 0.045, 5),
    )
    return array.posterior_occs[grid < 0.1].sum()


def with_extrack(points):
    """It is told that there are two states, and reads at most 30 points of a track."""
    from extrack import tracking

    paths = [own[["x", "y"]].to_numpy()[:30] for _, own in points.groupby("track") if len(own) > 1]
    lengths = sorted({len(path) for path in paths})
    tracks = {str(n): np.array([path for path in paths if len(path) == n]) for n in lengths}
    start = tracking.generate_params(nb_states=2, nb_dims=2, estimated_Ds=[0.01, 1.5])
    fit = tracking.param_fitting(tracks, DT, start, nb_states=2, cell_dims=[DEPTH], verbose=0)
    return fit.params["F0"].value


if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1])[["track", "frame", "x", "y"]]
    import extrack.tracking  # noqa: F401  (so that no import is timed)
    import saspt  # noqa: F401

    for peer in (with_saspt, with_extrack):
        begin = time.process_time()
        bound = peer(table)
        print(f"{peer.__name__}: {bound:.3f}, {time.process_time() - begin:.1f} CPU s", flush=True)
