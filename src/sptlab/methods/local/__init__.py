"""α, K, the state of motion and the change points, frame by frame."""

from sptlab.analysis.function import with_options
from sptlab.methods.local.settings import Settings


@with_options(Settings)
def local() -> None:
    """Find where the motion of each track changes, and give α, K and the state in between.

    Between changes a particle is taken to do fractional Brownian motion, whose MSD is
    2·dims·K·t^α. Its state is immobile, confined, free or directed. The tracks of an experiment
    inform each other, so analyse them together.

    Returns
    -------
    Result
        `tables["points"]` has `alpha`, `K`, `state` and `segment` for each frame, with 90%
        intervals. `tables["segments"]` has a row for each stretch of constant motion,
        `tables["states"]` one for each state of the experiment, and `tables["map"]` the means of α
        and K over the field.

    Examples
    --------
    >>> import numpy as np, sptlab
    >>> steps = np.random.default_rng(0).normal(size=(30, 100, 2))
    >>> steps[:, 60:] *= 0.2
    >>> result = sptlab.local(sptlab.read(steps.cumsum(axis=1)))
    >>> result.summary["states"], int(result.tables["tracks"]["segments"].median())
    (2, 2)
    """
