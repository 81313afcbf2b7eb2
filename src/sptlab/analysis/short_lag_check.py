"""An exponent that only the shortest lags have is no anomalous diffusion."""

from dataclasses import replace

import numpy as np

from sptlab.stats.diffusion import Diffusion

CLEAR = 0.05  # a smaller departure of alpha from 1 is not worth a note


def fading_note(fits: Diffusion) -> list[str]:
    """For one file, if its tracks are anomalous at the fitted lags and normal at later ones."""
    tracks, lags, early = fits.tracks, fits.lags, fits.alpha
    if not abs(early.value - 1) > early.margin + CLEAR:
        return []
    later = np.unique(np.linspace(lags[-1] / 2, lags[-1] * 2.5, 10).round().astype(np.int64))
    late = replace(fits, lags=later).alpha
    normal = abs(late.value - 1) < min(late.margin + CLEAR / 2, abs(early.value - 1) / 2)
    if not (normal and abs(early.value - late.value) > np.hypot(early.margin, late.margin)):
        return []
    return [
        f"{tracks.sources[tracks.source[0]].name}: the MSD's exponent is {early.value:.2f} at lags "
        f"{lags[0]} to {lags[-1]}, but {late.value:.2f} at {later[0]} to {later[-1]}. Only nearby "
        "steps are correlated, as by video processing, inertia or a cage, and that also moves H, "
        "D and the moduli. For the long-time motion, run the MSD analysis with "
        f"min_lag={later[0]} max_lag={later[-1]}."
    ]
