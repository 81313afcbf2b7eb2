"""The fits of one file: D, its exponent and any confinement, given the screen's marks."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sptlab.analysis.check import Misfit, ModelCheck, check_fbm
from sptlab.analysis.marks import MOST_WRONG_LINKS
from sptlab.analysis.survey import Survey
from sptlab.methods.msd import curves
from sptlab.methods.msd.confinement import Confinement, fit_confinement, half_widths
from sptlab.methods.msd.settings import Settings
from sptlab.stats.camera import CameraFit
from sptlab.stats.diffusion import Diffusion
from sptlab.stats.msd import Msd
from sptlab.stats.pooling import Pooled, Z
from sptlab.stats.shape import principal_axes
from sptlab.tracks import Tracks


@dataclass(frozen=True)
class FileFit:
    """The fits of the moving tracks of one file, or of all its tracks if none moves.

    `tracks` has their jumps, which stay in D. `particles` is cut at the likely wrong links, and
    gives the exponent, the confinement and the moduli.
    """

    survey: Survey
    rows: np.ndarray  # of the tracks in the survey
    points: np.ndarray
    tracks: Tracks
    camera: CameraFit
    settings: Settings

    @property
    def file(self) -> int:
        """The index of the file among the sources."""
        return int(self.tracks.source[0])

    @property
    def nothing_moves(self) -> bool:
        """Whether all the particles are immobile."""
        return bool((self.survey.immobile_probability[self.rows] > 0.5).all())

    @property
    def is_lower_bound(self) -> bool:
        """Whether a search radius cut too many of the fast particles' steps to give D."""
        screen = self.survey.screens.get(self.file)
        return bool(screen and screen.radius and screen.radius.hides_the_motion)

    @property
    def _mobile_share(self) -> float:
        """The share of the steps that are of mobile particles. Short stuck tracks go unmarked."""
        stuck = self.survey.immobile_probability[self.rows]
        return float(1 - np.average(stuck, weights=self.tracks.lengths - 1))

    def _cut_at(self, jumps: np.ndarray) -> Diffusion:
        if not jumps.any():
            return self.whole
        pieces = self.tracks.take_points(np.arange(len(jumps)), jumps)
        weights = self.survey.weights[self.rows][self.tracks.owner[pieces.offsets[:-1]]]
        return Diffusion(pieces, self.settings.fit_lags, self.camera, weights)

    @cached_property
    def whole(self) -> Diffusion:
        """The fits of the tracks with their jumps."""
        weights = self.survey.weights[self.rows]
        return Diffusion(self.tracks, self.settings.fit_lags, self.camera, weights)

    @cached_property
    def particles(self) -> Diffusion:
        """The fits of the tracks cut at the likely wrong links."""
        return self._cut_at(self.survey.wrong_links[self.points])

    @cached_property
    def check(self) -> ModelCheck:
        """The model check. What the first lags do is beside the point if the fit starts later."""
        if self.nothing_moves:
            return ModelCheck()
        check = check_fbm(self.particles.tracks, self.camera, self.settings.seed, self.tracks)
        return check if self.settings.min_lag == 1 else replace(check, long_lags=Misfit())

    @cached_property
    def alpha(self) -> Pooled:
        """The exponent at the fitted lags. It is empty if no one exponent describes the motion."""
        if self.nothing_moves or self.is_lower_bound or not self.check.fits or self.is_boxed:
            return Pooled()
        alpha = self._with_radius(self.particles.alpha, 0)
        return alpha.reaching(*self.check.widen(alpha.interval)).reaching(self.whole.alpha.value)

    @cached_property
    def jump_share(self) -> Pooled:
        """The share of the steps that are jumps."""
        steps = len(self.points) - len(self.rows)
        count = self.survey.jump_probability[self.points].sum(dtype=float)
        return Pooled(count / steps, Z * np.sqrt(count) / steps, steps)

    @cached_property
    def diffusion_without_jumps(self) -> Pooled:
        """D of the tracks cut at every jump, less what the jumps too small to mark add to it."""
        if self.nothing_moves or self.is_boxed:
            return self._with_radius(self.confinement.diffusion)
        jumps = self.survey.jumps[self.points]
        cut = self.particles if self.particles is not self.whole else self._cut_at(jumps)
        hidden = 0.0
        if self.jump_share.value:
            ends = np.flatnonzero(self.tracks.run_length)
            squares = np.mean(
                (self.tracks.positions[ends] - self.tracks.positions[ends - 1]) ** 2, 1
            )
            ordinary = 1 - self.survey.jump_probability[self.points[ends]]
            excess = squares[~jumps[ends]].mean() - np.average(squares, weights=ordinary)
            hidden = excess / 2 / self.tracks.dt[0]
        own = cut.coefficient.times(1 / self._mobile_share)
        return self._with_radius(
            Pooled(own.value - hidden, np.hypot(own.margin, hidden), own.weight)
        )

    @cached_property
    def diffusion(self) -> Pooled:
        """D with the jumps. Its interval allows for a plausible share of them being wrong links."""
        if self.nothing_moves or self.is_boxed or not self.jump_share.value:
            return self.diffusion_without_jumps
        own = self._with_radius(self.whole.coefficient.times(1 / self._mobile_share))
        wrong = min(1, MOST_WRONG_LINKS / self.jump_share.value)
        return own.reaching(
            wrong * self.diffusion_without_jumps.interval[0] + (1 - wrong) * own.interval[0]
        )

    @property
    def bead_diffusion(self) -> Pooled:
        """The D that gives the viscosity. Beads do not hop, so rare jumps are left out."""
        if self.particles is self.whole:
            return self.diffusion
        return self.diffusion_without_jumps.reaching(self.diffusion.interval[1])

    def _with_radius(self, pooled: Pooled, scales: float = 1) -> Pooled:
        """Widen an interval for a search radius. `scales` is 1 for D, and 0 for an exponent.

        Restoring the steps' correlations also amplifies those that are there by chance.
        """
        screen = self.survey.screens.get(self.file)
        if not (screen and screen.radius):
            return pooled
        size_error = scales * Z * screen.radius.relative_error * pooled.value
        margin = pooled.margin * screen.radius.correction
        widened = replace(pooled, margin=np.hypot(margin, size_error))
        return widened.reaching(pooled.value * screen.radius.most**scales)

    @cached_property
    def _half_widths(self) -> dict[str, np.ndarray]:
        widths = half_widths(self.tracks, *principal_axes(self.tracks), self.camera)
        names = curves.AXIS_NAMES[self.tracks.dims]
        along = {f"L_{name}": widths[:, i] for i, name in enumerate(names)}
        return {"L": np.sqrt(np.mean(widths**2, axis=1))} | along

    @cached_property
    def confinement(self) -> Confinement:
        """The box that the particles are in, if their MSD has a plateau."""
        if self.nothing_moves:
            return Confinement()
        return fit_confinement(self.particles.tracks, self._half_widths["L"], self.camera)

    @property
    def is_boxed(self) -> bool:
        """Whether D is that within a box. A simulation's cage and a later fit keep the slope."""
        filmed = self.tracks.sources[self.file].box is None
        return bool(self.confinement.half_width.weight) and filmed and self.settings.min_lag == 1

    def per_track(self, time: float) -> dict[str, np.ndarray]:
        """Each track's results. `xi` is its MSD at `time`, carried there along the power law."""
        tracks, dt = self.tracks, self.tracks.dt[0]
        lag = round(time / dt)
        msd = Msd.at(tracks, np.arange(len(tracks)), np.full(len(tracks), lag)).by_axis.sum(axis=1)
        xi = msd * (time / dt / lag) ** self._power
        return self.whole.per_track() | self._half_widths | {"xi": xi}

    @property
    def _power(self) -> float:
        """The exponent at the fitted lags, whatever the check says, or else that of diffusion."""
        return float(np.nan_to_num(self.particles.alpha.value, nan=1))

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The MSD of each track, and its sums by lag. Only `msd_corrected` is not as measured."""
        survey = self.survey
        measured = self.tracks if survey.measured is survey.tracks else survey.measured[self.rows]
        msd = Msd.of(measured, axes=principal_axes(measured)[0])
        clean = msd if self.particles.tracks is measured else Msd.of(self.particles.tracks)
        sums = curves.file_sums(measured, msd, clean, self.camera.best, self._power)
        if self._noise_is_known:
            sums["msd_at_most"] = np.maximum(sums["msd_corrected"], sums["msd"] / 5)
        return curves.per_track(measured, msd), sums

    @property
    def _noise_is_known(self) -> bool:
        """Whether the user gave the error, or stuck particles among moving ones show it."""
        stuck = self.survey.immobile_fits.get(self.file)
        return not self.camera.noise_is_estimated or bool(
            stuck and stuck.noise > 0 and stuck.share < 0.8
        )
