"""What a microscope and a tracker make of simulated paths."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy import ndarray
from numpy.random import Generator

from sptlab.methods.local.labels import smooth_labels

LONGEST_GAP = 6  # missing frames; a track with a longer gap is read in two pieces
ASTRAY = 4.0  # how far a tracker's mistake takes it, on each axis; a step is about 1


@dataclass(frozen=True)
class Microscope:
    """Lengths are in the unit of the paths, and probabilities are per frame."""

    field: float  # the side of the periodic box; a track ends at its edge
    noise: float = 0.0  # deviation of the localisation error on each axis
    exposure_share: float = 0.0
    track_spread: float = 0.0  # deviation of ln(noise) between tracks
    point_spread: float = 0.0  # and between the points of a track
    axial_factor: float = 1.0  # how much larger the error is in z
    labelled_share: float = 1.0  # of the particles
    loss: float = 0.0  # the tracker loses the particle, and starts a new track
    blink: float = 0.0  # a gap begins
    stray: float = 0.0  # a point is that of another particle
    wrong_link: float = 0.0  # the track goes on with another particle of the same kind
    aspect: float = 1.0  # motion along the last axis, over that along the others
    min_points: int = 5


@njit(cache=True, nogil=True)
def link(
    paths: ndarray,
    field: float,
    labelled_share: float,
    loss: float,
    blink: float,
    min_points: int,
    rng: Generator,
) -> tuple[ndarray, ndarray, ndarray]:
    """Cut paths into tracks. Returns each point's particle and frame, and the tracks' offsets."""
    particles, frames, dims = paths.shape
    particle, frame = np.empty(particles * frames, np.int64), np.empty(particles * frames, np.int64)
    offsets = np.zeros(particles * frames + 1, np.int64)
    points = tracks = 0
    for n in range(particles):
        if rng.random() >= labelled_share:
            continue
        t = 0
        while t < frames:
            particle[points], frame[points] = n, t
            points += 1
            following = t + 1
            while following - t <= LONGEST_GAP and rng.random() < (
                blink if following == t + 1 else 0.35
            ):
                following += 1
            ends = following >= frames or rng.random() < loss
            for axis in range(dims):
                ends = ends or (
                    np.floor(paths[n, t, axis] / field)
                    != np.floor(paths[n, following, axis] / field)
                )
            if ends and points - offsets[tracks] >= min_points:
                tracks += 1
                offsets[tracks] = points
            elif ends:
                points = offsets[tracks]
            t = following
    return particle[:points], frame[:points], offsets[: tracks + 1]


@njit(cache=True, nogil=True)
def localise(
    paths: ndarray,
    particle: ndarray,
    frame: ndarray,
    offsets: ndarray,
    field: float,
    noise: ndarray,
    track_spread: float,
    point_spread: float,
    stray: float,
    wrong_link: float,
    rng: Generator,
) -> ndarray:
    """The measured positions of the points, in the field. `noise` has a deviation for each axis."""
    positions = np.empty((len(frame), paths.shape[2]))
    for track in range(len(offsets) - 1):
        brightness = np.exp(track_spread * rng.standard_normal())
        shift = np.zeros(len(noise))
        for point in range(offsets[track], offsets[track + 1]):
            if wrong_link > 0 and rng.random() < wrong_link:
                for axis in range(len(noise)):
                    shift[axis] += ASTRAY * rng.standard_normal()
            factor, jump = brightness, 0.0
            if point_spread > 0:
                factor *= np.exp(point_spread * rng.standard_normal())
            if stray > 0 and rng.random() < stray:
                jump = ASTRAY
            for axis in range(len(noise)):
                true = paths[particle[point], frame[point], axis]
                error = (factor * noise[axis] + jump) * rng.standard_normal() + shift[axis]
                positions[point, axis] = true - field * np.floor(true / field) + error
    return positions


@njit(cache=True, nogil=True)
def label(
    states: ndarray, leaders: ndarray, particle: ndarray, frame: ndarray, offsets: ndarray
) -> tuple[ndarray, ndarray, ndarray]:
    """For each point: its smoothed state, the particle whose α and K it has, and its segment."""
    raw, state = np.empty_like(frame), np.empty_like(frame)
    leader, segment = np.empty_like(frame), np.empty_like(frame)
    for point in range(len(frame)):
        raw[point] = states[particle[point], frame[point]]
    for track in range(len(offsets) - 1):
        first, last = offsets[track], offsets[track + 1]
        smooth = smooth_labels(raw[first:last])
        count, lead = -1, 0
        for point in range(first, last):
            state[point] = smooth[point - first]
            if point == first or state[point] != state[point - 1]:
                typical = point
                while typical < last - 1 and raw[typical] != state[point]:
                    typical += 1
                count, lead = count + 1, leaders[particle[typical], frame[typical]]
            leader[point], segment[point] = lead, count
    return state, leader, segment
