"""Simulated tracks of anomalous diffusion, as the AnDi challenge or a laboratory records them.

The challenge scales each axis of a track of 1000 points to steps of unit deviation, adds noise of
deviation 0.1, 0.5 or 1, multiplies by a normal number and keeps the first points. A laboratory
has blur, any noise, gaps, and waits and flights whose time scale is not the frame.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field

from sptlab.methods.anomalous import hypotheses as h
from sptlab.methods.anomalous.features import LONGEST, PADDED_LENGTHS, padded_length
from sptlab.methods.anomalous.hypotheses import SUBSTEPS, Motion
from sptlab.methods.anomalous.motions import Clock, draw_steps, kernel, log_uniform
from sptlab.simulate.batch import Batch, Domain, Target, generator, numpy_generator
from sptlab.simulate.camera import step_covariance
from sptlab.simulate.fbm import stationary
from sptlab.simulate.stream import PART, TRAINING, Range, Simulation
from sptlab.tracks import Tracks

CHALLENGE_POINTS = 1000
CHALLENGE_NOISE = (0.1, 0.5, 1.0)
ALPHA_RESOLUTION = 0.01  # of the simulated exponents, so that fBm's covariances can be tabulated
LABORATORY = 0  # the `task` of tracks that follow neither task of the challenge


@dataclass(frozen=True)
class Plan:
    """What to simulate. Each array has a row for each track."""

    hypothesis: np.ndarray
    recording: np.ndarray
    alpha: np.ndarray
    frames: np.ndarray  # from the first point to the last
    dims: np.ndarray
    shutter: np.ndarray  # substeps of a frame for which it is open
    tick: np.ndarray  # the shortest wait or flight, in frames
    age: np.ndarray  # frames for which the process has run before the first point
    lattice: np.ndarray  # see `Clock`
    noise: np.ndarray  # (tracks, 3), the localisation error over the step size
    flicker: np.ndarray  # the deviation of the error's logarithm from point to point
    gain: np.ndarray  # (tracks, 3), the factor on each axis
    missing: np.ndarray  # the share of frames without a point

    @classmethod
    def draw(
        cls,
        hypothesis: np.ndarray,
        recording: np.ndarray,
        frames: np.ndarray,
        dims: np.ndarray,
        rng: Generator,
    ) -> "Plan":
        """Draw all that the hypothesis and the class of recording leave open. There are no gaps."""
        count, motion = len(hypothesis), h.MOTION[hypothesis]
        lab = recording != h.CHALLENGE
        shutter_class, noise_class, time_class = h.RECORDINGS[recording].T

        def chance(share: float) -> np.ndarray:
            return rng.random(count) < share

        def within(edges: np.ndarray, index: np.ndarray) -> np.ndarray:
            return edges[index] * (edges[index + 1] / edges[index]) ** rng.random(count)

        limits = np.array([h.ALPHA_RANGES.get(kind, (np.nan, np.nan)) for kind in Motion])[motion]
        alpha = h.ALPHA[hypothesis] + lab * ALPHA_RESOLUTION * rng.integers(-2, 3, count)
        shutters = np.array(h.SHUTTER_CLASSES)[shutter_class]
        one_frame = ~lab | ((time_class == 1) & chance(0.6))
        tick = np.where(one_frame, 1.0, within(h.TIME_SCALE_EDGES, time_class))
        # The challenge drops the first frame of every model but ATTM.
        age = np.where(lab & chance(0.5), 0, tick * (motion != Motion.ATTM))
        age = np.where(lab & chance(0.15), np.ceil((frames / 10) ** rng.random(count)), age)

        noise = within(h.NOISE_EDGES, noise_class) * ~((noise_class == 0) & chance(0.6))
        noise = np.repeat(noise[:, None], 3, axis=1)
        noise[:, 2] *= np.where(chance(0.3), rng.uniform(1, 3, count), 1)  # z is often worse
        uneven = ~lab | chance(0.2)
        noise[uneven] *= 2 ** rng.uniform(-1, 1, (uneven.sum(), 3))
        noise[~lab] = rng.choice(CHALLENGE_NOISE, ((~lab).sum(), 3))
        return cls(
            hypothesis=hypothesis,
            recording=recording,
            alpha=np.clip(alpha, *limits.T),
            frames=frames,
            dims=dims,
            shutter=lab * rng.integers(shutters[:, 0], shutters[:, 1] + 1),
            tick=tick,
            age=age,
            lattice=~lab | chance(0.3),
            noise=noise,
            flicker=(lab & chance(0.3)) * rng.uniform(0, 0.4, count),
            gain=np.where(uneven[:, None], rng.standard_normal((count, 3)), 1),
            missing=np.zeros(count),
        )

    def record(self, points: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Positions, (tracks, points, 3), and whether each was seen. Unused axes hold zeros."""
        motion, challenge = h.MOTION[self.hypothesis], self.recording == h.CHALLENGE
        positions = np.zeros((len(motion), points, 3), np.float32)
        for rescaled in (False, True):
            rows = np.flatnonzero((motion == Motion.FBM) & (challenge == rescaled))
            if len(rows):
                self._draw_fbm(positions, rows, rescaled, rng)
        clocks = self.shutter, self.tick, self.age, self.lattice
        _draw_paths(positions, motion, self.alpha, self.frames, self.dims, challenge, clocks, rng)
        camera = self.noise, self.flicker, self.gain, self.missing
        return positions, _observe(positions, self.frames, self.dims, camera, rng)

    def _draw_fbm(
        self, positions: np.ndarray, rows: np.ndarray, rescaled: bool, rng: Generator
    ) -> None:
        row, axis = np.nonzero(np.arange(3) < self.dims[rows, None])
        row, points = rows[row], positions.shape[1]
        exponent = np.rint(self.alpha[row] / ALPHA_RESOLUTION).astype(int)
        lags = LONGEST if rescaled else points
        covariance = _fbm_covariances()[self.shutter[row], exponent, : lags + 1]
        source = generator(int(rng.integers(2**62)))
        steps = stationary(torch.from_numpy(covariance), 1, source)[:, 0].numpy()
        if rescaled:
            steps = steps / steps[:, : CHALLENGE_POINTS - 1].std(axis=1, keepdims=True)
        positions[row, 1:, axis] = steps[:, : points - 1].cumsum(axis=1)

    def tracks(self, rng: Generator) -> Tracks:
        """The recorded tracks, which must have one dimension, with the truth as channels."""
        positions, seen = self.record(padded_length(int(self.frames.max())), rng)
        row, frames = np.nonzero(seen)
        return replace(
            Tracks.from_stack(positions[:, :1, : self.dims[0]]),
            positions=positions[seen][:, : self.dims[0]].astype(np.float64),
            frames=frames,
            offsets=np.append(0, seen.sum(axis=1).cumsum()),
            channels={"alpha": self.alpha[row], "model": h.MODEL[self.hypothesis][row]},
        )


@cache
def _fbm_covariances() -> np.ndarray:
    """The covariance of fBm's steps, by shutter, exponent and lag."""
    alpha = np.arange(0, 2, ALPHA_RESOLUTION)[:, None]
    exposure = np.arange(SUBSTEPS + 1)[:, None, None] / SUBSTEPS
    return step_covariance(np.arange(LONGEST + 2.0), alpha / 2, exposure)


@kernel
def _expose(path: np.ndarray, steps: np.ndarray, substeps: int, shutter: int) -> None:
    """Fill `path` with the mean position while the shutter is open, by the trapezoid rule."""
    for axis in range(path.shape[1]):
        position = 0.0
        for frame in range(len(path)):
            path[frame, axis] = position
            for part in range(substeps):
                step = steps[frame * substeps + part, axis]
                position += step
                if part < shutter:
                    path[frame, axis] += step * (1 - (part + 0.5) / shutter)


@kernel
def _step_size(path: np.ndarray, centred: bool) -> float:
    """The root mean square of the steps along one axis, or their deviation; 1 if there are none."""
    mean, square = (path[-1] - path[0]) / (len(path) - 1), 0.0
    for frame in range(len(path) - 1):
        square += (path[frame + 1] - path[frame] - centred * mean) ** 2
    # A Lévy walk that never turns has no deviation. The challenge divides it by a rounding error.
    size = max(np.sqrt(square / (len(path) - 1)), 1e-6 * abs(mean))
    return size if size > 0 else 1.0


@kernel
def _draw_paths(
    positions: np.ndarray,
    motion: np.ndarray,
    alpha: np.ndarray,
    frames: np.ndarray,
    dims: np.ndarray,
    challenge: np.ndarray,
    clocks: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    rng: Generator,
) -> None:
    """Fill in the blurred positions, without noise, of all tracks but those of fBm."""
    shutter, tick, age, lattice = clocks
    for i in range(len(positions)):
        if motion[i] == Motion.FBM:
            continue
        substeps = SUBSTEPS if shutter[i] else 1
        # Motions outside the challenge take their time scales from the length that is kept.
        whole = challenge[i] and motion[i] <= Motion.BROWNIAN
        length = max(frames[i], CHALLENGE_POINTS) if whole else frames[i]
        steps, path = np.zeros((length * substeps, dims[i])), np.empty((length, dims[i]))
        clock = Clock(substeps, tick[i] * substeps, age[i] * substeps, lattice[i])
        draw_steps(steps, motion[i], alpha[i], clock, rng)
        _expose(path, steps, substeps, shutter[i])
        size = 1.0
        if motion[i] >= Motion.DIRECTED:
            size = 0.0
            for axis in range(dims[i]):
                size += _step_size(path[:, axis], False) / dims[i]
        for axis in range(dims[i]):
            scale = 1 / (_step_size(path[:, axis], True) if challenge[i] else size)
            for frame in range(frames[i]):
                positions[i, frame, axis] = (path[frame, axis] - path[0, axis]) * scale


@kernel
def _observe(
    positions: np.ndarray,
    frames: np.ndarray,
    dims: np.ndarray,
    camera: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    rng: Generator,
) -> np.ndarray:
    """Add the localisation error, scale the axes, and return which points are seen."""
    noise, flicker, gain, missing = camera
    seen = np.zeros(positions.shape[:2], np.bool_)
    for i in range(len(positions)):
        # Gaps are a Markov chain, from lone frames to runs of about ten.
        returning = min(log_uniform(0.1, 3.0, rng), 1 - missing[i])
        leaving, visible = returning * missing[i] / (1 - missing[i]), True
        for frame in range(positions.shape[1]):
            seen[i, frame] = (visible and frame < frames[i]) or frame == frames[i] - 1
            dimming = np.exp(flicker[i] * rng.standard_normal()) if flicker[i] else 1.0
            for axis in range(dims[i]):
                if seen[i, frame]:
                    error = dimming * noise[i, axis] * rng.standard_normal()
                    positions[i, frame, axis] = gain[i, axis] * (positions[i, frame, axis] + error)
                else:
                    positions[i, frame, axis] = 0
            if leaving > 0:
                visible = rng.random() >= leaving if visible else rng.random() < returning
    return seen


def _moved(batch: Batch, device: torch.device) -> Batch:
    """The batch on `device`, with each channel as long as the tracks. It waits for no GPU."""
    points, moved = batch["positions"].shape[1], {}
    for name, values in batch.items():
        if device.type == "cuda":
            values = values.pin_memory().to(device, non_blocking=True)
        moved[name] = values.expand(-1, points, *values.shape[2:])
    return moved


class AnomalousData(Simulation):
    """The five AnDi models, Brownian motion, confinement and other motions, in any recording.

    The validation and test sets take turns, in each dimension, between the challenge's task 1,
    its task 2, and laboratory recordings of all motions. The channel `task` tells which.
    """

    steps: Range[Annotated[int, Field(ge=9, lt=LONGEST)]]
    dims: Range[Annotated[int, Field(ge=1, le=3)]]
    gap_share: float = Field(ge=0, le=1)  # of the tracks; each lacks up to half of its frames

    @property
    def frames(self) -> tuple[int, int]:
        """The fewest and the most frames that a track spans."""
        return self.steps[0] + 1, self.steps[1] + 1

    @property
    def domain(self) -> Domain:
        dims = tuple(range(self.dims[0], self.dims[1] + 1))
        return Domain(self.steps, dims, ideal_camera=False)

    @property
    def truth(self) -> Mapping[str, Target]:
        return {"alpha": Target(), "model": Target(classes=h.MODELS)}

    def sample(self, count: int, rng: torch.Generator) -> Batch:
        return self._draw(count, numpy_generator(rng), rng.device)

    def batch(self, seed: int, rank: int, step: int, device: torch.device) -> Batch:
        """The same on every device, since the kernels run on the CPU."""
        return self._draw(
            self.batch_size, np.random.default_rng([TRAINING, seed, rank, step]), device
        )

    def _draw(self, count: int, source: Generator, device: torch.device) -> Batch:
        """A batch of all dimensions, whose lengths share one padded length."""
        points = padded_length(int(self._lengths(1, source)[0]))
        shortest = max([self.frames[0], *(n + 1 for n in PADDED_LENGTHS if n < points)])
        plan = Plan.draw(
            source.choice(len(h.MOTION), count, p=h.HYPOTHESIS_PRIOR),
            source.choice(len(h.RECORDINGS), count, p=h.RECORDING_PRIOR),
            source.integers(shortest, min(points, self.frames[1]) + 1, count),
            source.integers(self.dims[0], self.dims[1] + 1, count),
            source,
        )
        positions, seen = self._with_gaps(plan, source).record(points, source)
        truth = {"alpha": plan.alpha, "hypothesis": plan.hypothesis, "recording": plan.recording}
        batch = {name: torch.from_numpy(values).float()[:, None] for name, values in truth.items()}
        batch |= {"positions": torch.from_numpy(positions), "seen": torch.from_numpy(seen)}
        return _moved(batch, device)

    def parts(self, size: int, *key: int) -> list[Tracks]:
        kinds = [(task, dims) for dims in self.domain.dims for task in (1, 2, LABORATORY)]
        each = min(PART, -(-size // len(kinds)))
        return [
            self.task(*kinds[number % len(kinds)], min(each, size - done), (*key, done))
            for number, done in enumerate(range(0, size, max(each, 1)))
        ]

    def task(self, task: int, dims: int, count: int, key: tuple[int, ...]) -> Tracks:
        """Tracks by the protocol of the challenge's task 1 or 2, or from the laboratory."""
        rng = np.random.default_rng(key)
        if task == LABORATORY:
            prior, frames = h.HYPOTHESIS_PRIOR, self._lengths(count, rng)
            shares = h.RECORDING_PRIOR[1:] / h.RECORDING_PRIOR[1:].sum()
            recording = 1 + rng.choice(len(shares), count, p=shares)
        else:
            prior, recording = h.TASK_PRIORS[task], np.full(count, h.CHALLENGE)
            frames = rng.integers(self.frames[0], self.frames[1] + 1, count)
            frames = np.minimum(frames, CHALLENGE_POINTS - 1)
        hypothesis = rng.choice(len(prior), count, p=prior)
        plan = Plan.draw(hypothesis, recording, frames, np.full(count, dims), rng)
        tracks = (self._with_gaps(plan, rng) if task == LABORATORY else plan).tracks(rng)
        tasks = np.full(len(tracks.frames), task)
        return replace(tracks, channels={**tracks.channels, "task": tasks})

    def _lengths(self, count: int, rng: Generator) -> np.ndarray:
        """Uniform as in the challenge, or log-uniform, since most real tracks are short."""
        low, high, place = self.frames[0], self.frames[1] + 1, rng.random(count)
        uniform = rng.random(count) < 0.5
        return np.where(uniform, low + (high - low) * place, low * (high / low) ** place).astype(
            int
        )

    def _with_gaps(self, plan: Plan, rng: Generator) -> Plan:
        count = len(plan.frames)
        missing = 0.5 * rng.random(count) ** 1.5 * (rng.random(count) < self.gap_share)
        return replace(plan, missing=missing)
