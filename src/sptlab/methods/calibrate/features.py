"""What the calibration networks read: moments of each block of a window, and of all of it.

Each module maps centred positions of unit size, (tracks, samples, dims), to a sequence,
(tracks, blocks, features), and an overview, (tracks, features). All of it exports to ONNX.
"""

from abc import ABC, abstractmethod
from itertools import pairwise

import torch
from torch import Tensor, nn

from sptlab.methods.calibrate.square_wave import BINS, SquareWaves, inner

BLOCKS = 20


def asinh(x: Tensor) -> Tensor:
    """The inverse hyperbolic sine, which ONNX's exporter lacks."""
    return (x.abs() + (x * x + 1).sqrt()).log() * x.sign()


def _log(x: Tensor, floor: float = 1e-6) -> Tensor:
    return x.clamp(min=floor).log()


def _earlier(x: Tensor, lag: int) -> Tensor:
    """The first samples stand in for those before the window."""
    return torch.cat([x[:, :lag], x[:, :-lag]], 1)


def _squared_steps(x: Tensor, lags: tuple[int, ...]) -> dict[str, Tensor]:
    return {f"msd{lag}": (x - _earlier(x, lag)) ** 2 for lag in lags}


def _msd_shape(m: dict[str, Tensor]) -> list[Tensor]:
    """The MSD's size, its rise from lag to lag, and the first slope that a camera leaves alone."""
    msd = [_log(value) for name, value in m.items() if name.startswith("msd")]
    rises = [after - before for before, after in pairwise(msd)]
    return [msd[0], *rises, _log(m["msd2"] - 0.98 * m["msd1"], 1e-4), _log(m["x2"])]


class Moments(nn.Module, ABC):
    """Features made from the means of some series, over each block and over the window."""

    @abstractmethod
    def series(self, x: Tensor) -> dict[str, Tensor]:
        """What is averaged; each is (tracks, samples)."""

    @abstractmethod
    def describe(self, m: dict[str, Tensor]) -> list[Tensor]:
        """Features, from the means of the series."""

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        means = {}
        for name, values in self.series(x).items():
            blocks = values.reshape(x.shape[0], BLOCKS, -1).mean(2)
            means[name] = torch.cat([blocks, blocks.mean(1, keepdim=True)], 1)
        features = torch.stack(self.describe(means), 2)
        ends = torch.stack([x[:, 0], x[:, -1]], 1).square().sum(2)  # the likelihood has them too
        return features[:, :-1], torch.cat([features[:, -1], asinh(ends)], 1)


class HarmonicMoments(Moments):
    """The variance, and the MSD at five lags."""

    def series(self, x: Tensor) -> dict[str, Tensor]:
        x = x[..., 0]
        return {"x2": x * x} | _squared_steps(x, (1, 2, 3, 6, 16))

    def describe(self, m: dict[str, Tensor]) -> list[Tensor]:
        correlation = [1 - m[name] / (2 * m["x2"] + 1e-6) for name in ("msd1", "msd2", "msd3")]
        return [*_msd_shape(m), *(value.clamp(min=-1) for value in correlation)]


class DoubleWellMoments(Moments):
    """Six moments of the position, its density at five distances, and the MSD."""

    PLACES = (0.0, 0.35, 0.7, 1.05, 1.4)

    def series(self, x: Tensor) -> dict[str, Tensor]:
        x = x[..., 0]
        x2, distance, steps = x * x, x.abs(), _squared_steps(x, (1, 2, 4, 16, 64))
        powers = {"x": x, "x2": x2, "x3": x2 * x, "x4": x2 * x2, "x5": x2 * x2 * x, "x6": x2**3}
        radial = {f"r{lag}": (distance - _earlier(distance, lag)) ** 2 for lag in (1, 2, 6)}
        near = {f"near{at}": 1 / (1 + 12 * (distance - at) ** 2) ** 2 for at in self.PLACES}
        return powers | steps | radial | near | {"r": distance, "outer": steps["msd1"] * x2}

    def describe(self, m: dict[str, Tensor]) -> list[Tensor]:
        x2, x4, x6 = m["x2"] + 1e-6, m["x4"] + 1e-9, m["x6"]
        # U / kT = -a x² / 2 + b x⁴ / 4, from ⟨x U'⟩ = kT and ⟨x³ U'⟩ = 3 ⟨x²⟩ kT
        determinant = (x2 * x6 - x4 * x4).clamp(min=1e-6)
        a, b = (3 * x2 * x4 - x6) / determinant, (3 * x2 * x2 - x4) / determinant
        shape = [_log(v, 1e-4) for v in (x4 / x2**2 - 1, determinant / x4**2, x2 - m["r"] ** 2)]
        side = m["x"].sign()  # a mirror image reads the same
        odd = [m["x"].abs(), asinh(side * m["x3"]), asinh(side * m["x5"])]
        motion = [_log(m[name]) - _log(m["msd1"]) for name in ("r1", "r2", "r6", "outer")]
        near = [_log(m[f"near{at}"]) for at in self.PLACES]
        return [*_msd_shape(m), asinh(a), asinh(b), *shape, *odd, *motion, *near]


class RotationalMoments(Moments):
    """The MSD and the complex autocorrelation at four lags."""

    LAGS = (1, 2, 3, 8)

    def series(self, x: Tensor) -> dict[str, Tensor]:
        x, y = (axis.contiguous() for axis in x.unbind(2))
        result = {"x2": (x * x + y * y) / 2}
        for lag in self.LAGS:
            dx, dy = x - _earlier(x, lag), y - _earlier(y, lag)
            result |= {f"msd{lag}": (dx * dx + dy * dy) / 2, f"turn{lag}": (x * dy - y * dx) / 2}
        return result

    def describe(self, m: dict[str, Tensor]) -> list[Tensor]:
        features, decays = _msd_shape(m), []
        for lag in self.LAGS:
            # the complex autocorrelation, exp((-k + iγΩ) t / γ)
            real = 1 - m[f"msd{lag}"] / (2 * m["x2"] + 1e-6)
            imaginary = m[f"turn{lag}"] / (m["x2"] + 1e-6)
            size = (real**2 + imaginary**2 + 1e-6).sqrt()
            angle = 2 * (imaginary / (size + real + 1e-6)).atan()
            decays.append(-size.log())
            features += [_log(decays[-1], 1e-4), angle, asinh(angle / decays[-1].clamp(min=1e-4))]
            features += [real.clamp(-1, 1), imaginary.clamp(-1, 1)]
        return [*features, _log(decays[1] - 0.98 * decays[0], 1e-4)]


class GeneralMoments(Moments):
    """For any field: four moments of the position, and of displacements at several lags."""

    LAGS = (1, 2, 4, 16, 48)

    def series(self, x: Tensor) -> dict[str, Tensor]:
        result: dict[str, Tensor] = {}
        axes = x.unbind(2)
        for axis, own in enumerate(axes):
            for lag in (0, *self.LAGS):
                v = own - _earlier(own, lag) if lag else own
                square = v * v
                powers = (v, square, square * v, square * square, v * axes[axis - 1])
                result |= {f"{axis} {lag} {n}": power for n, power in enumerate(powers)}
        return result

    def describe(self, m: dict[str, Tensor]) -> list[Tensor]:
        features, means = [], list(m.values())
        for first in range(0, len(means), 5):
            mean, m2, m3, m4, coupling = means[first : first + 5]
            variance = (m2 - mean**2).clamp(min=1e-6)
            third = m3 - 3 * mean * variance - mean**3
            fourth = m4 - 4 * mean * third - 6 * mean**2 * variance - mean**4
            features += [asinh(mean / variance.sqrt()), variance.log(), asinh(coupling / variance)]
            features += [asinh(third / variance**1.5), asinh(fourth / variance**2)]
        return features


class SwitchingMoments(nn.Module):
    """The harmonic moments, and those of each half of the likeliest square waves."""

    def __init__(self) -> None:
        super().__init__()
        self.plain, self.waves = HarmonicMoments(), SquareWaves()

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        sequence, overview = self.plain(x)
        x = x[..., 0]
        series = {"x2": x * x} | _squared_steps(x, (1, 2, 4))
        bins = {name: v.reshape(x.shape[0], BINS, -1).mean(2) for name, v in series.items()}
        features = [overview]
        for found in self.waves(x):
            features += [found.log_cycles, _log(found.doubt, 1e-3), asinh(found.evidence)]
            features += [_log(fit.variance) for fit in (found.low, found.high)]
        soft = found.soft
        features += [soft.mean(1, True), _log((soft * (1 - soft)).mean(1, True))]
        for fit, weight in ((found.low, soft), (found.high, 1 - soft)):
            weight = inner(weight) * _earlier(weight, 2) + 1e-4
            m = {name: (v * weight).sum(1, True) / weight.sum(1, True) for name, v in bins.items()}
            relaxed = (1 - fit.correlation**2).clamp(min=1e-3)
            features += [*_msd_shape(m), fit.correlation, relaxed.log(), weight.mean(1, True)]
            features += [fit.innovation.log(), (fit.innovation / relaxed).log()]
        soft = soft.reshape(x.shape[0], BLOCKS, -1).mean(2, keepdim=True)
        return torch.cat([sequence, soft], 2), torch.cat(features, 1)


class Raw(nn.Module):
    """The paper's input: 20 blocks of positions, or in a plane, one block for each axis."""

    def forward(self, x: Tensor) -> Tensor:
        return x.transpose(1, 2) if x.shape[2] > 1 else x.reshape(x.shape[0], BLOCKS, -1)


FEATURES = {
    "raw": Raw,
    "harmonic": HarmonicMoments,
    "double_well": DoubleWellMoments,
    "rotational": RotationalMoments,
    "switching": SwitchingMoments,
    "general": GeneralMoments,
}
