"""Deep-SEES as published: aligned windows, cosine k-means on their latents, a majority vote."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
import torch
from pydantic import Field, model_validator
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin, silhouette_score
from sklearn.preprocessing import normalize

from sptlab.errors import SptlabError
from sptlab.methods.segment.finder import Embedding, Finder, Found, States, embed
from sptlab.methods.segment.network import LstmVae, VaeArchitecture, msd, squares
from sptlab.methods.segment.settings import BrownianMask
from sptlab.nn.base import POINTS_AT_ONCE, TINY
from sptlab.simulate.batch import Batch, windows
from sptlab.stats.rolling import majority, unroll, votes, window_starts
from sptlab.stats.segments import NO_STATE, segments, slow_to_fast
from sptlab.tracks import AXES, Tracks

Feature = Callable[[torch.Tensor], torch.Tensor]  # to (windows, features)


def over_windows(feature: Feature, tracks: Tracks, starts: np.ndarray, window: int) -> np.ndarray:
    """A feature of each window; these are gathered a batch at a time."""
    tracks = replace(tracks, channels={})
    batches = np.array_split(starts, len(starts) * window // POINTS_AT_ONCE + 1)
    return np.vstack([feature(windows(tracks, s, window - 1)["positions"]) for s in batches])


def own_axes(path: torch.Tensor) -> torch.Tensor:
    """The rotation and mirroring that `align` applies, (windows, dims, dims), an axis a row.

    The first axis points at the last position, and each further one at the position that lies
    farthest from those before it. An axis along which the window has no extent is zero.
    """
    axes, rest, rows = [], path, torch.arange(len(path), device=path.device)
    extent = path.norm(dim=-1).amax(dim=1)
    for axis in range(path.shape[2]):
        distance = rest.norm(dim=-1)
        far = distance.argmax(dim=1)
        if axis == 0:
            far = torch.where(distance[:, -1] > 0, -1, far)
        real = distance[rows, far] > 1e-5 * extent * (axis > 0)  # the rest is rounding
        axes.append(rest[rows, far] * (real / distance[rows, far].clamp(min=TINY))[:, None])
        rest = rest - (rest @ axes[-1][..., None]) * axes[-1][:, None]
    return torch.stack(axes, dim=1)


def align(path: torch.Tensor) -> torch.Tensor:
    """The window's shape: it ends on the x axis, and its largest y and z are positive."""
    return path @ own_axes(path).mT


def power_law(path: torch.Tensor) -> torch.Tensor:
    """The slope α of ln MSD against ln lag, and the root mean square residual of that line."""
    y = log_msd(path)
    x = torch.tensor(_half(path), dtype=y.dtype, device=y.device).log()
    x, y = x - x.mean(), y - y.mean(1, keepdim=True)
    alpha = y @ x / (x @ x)
    return torch.stack([alpha, (y - alpha[:, None] * x).square().mean(1).sqrt()], dim=1)


def log_msd(path: torch.Tensor) -> torch.Tensor:
    return msd(path).clamp(min=TINY).log()


def _half(path: torch.Tensor) -> range:
    return range(1, path.shape[1] // 2 + 1)


# What the k-means baselines cluster.
FIXED: dict[str, Feature] = {
    "raw": lambda path: align(path).flatten(1),
    "velocity": lambda path: squares(path, 1).sqrt(),
    "msd": msd,
    "log_msd": log_msd,
}


class ShapeArchitecture(VaeArchitecture):
    positions: Literal["aligned", "shifted", "unused"]
    channels: list[str]  # read beside the positions, and never rotated
    learns: Literal["window", "last_point"]  # the second is a lone LSTM, with no autoencoder

    @model_validator(mode="after")
    def _reads_something(self) -> "ShapeArchitecture":
        if self.positions == "unused" and not self.channels:
            raise ValueError("with the positions unused, channels must name a column to read")
        return self


class ShapeVae(LstmVae):
    """The published network, which rebuilds each window's shape."""

    architecture: ShapeArchitecture
    centre: torch.Tensor
    scale: torch.Tensor

    def __init__(self, **architecture: Any) -> None:
        super().__init__()
        plan = ShapeArchitecture.parse(architecture)
        self.axes = 0 if plan.positions == "unused" else plan.dims
        width = self.axes + len(plan.channels)
        self.build(plan, width, width)
        self.span, self.channels = plan.window, tuple(plan.channels)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def series(self, batch: Batch) -> torch.Tensor:
        """The window's shape and channels in their own units, (windows, points, columns)."""
        plan, path = self.architecture, batch["positions"]
        path = align(path) if plan.positions == "aligned" else path[..., : self.axes]
        return torch.cat([path, *(batch[name][..., None] for name in plan.channels)], dim=-1)

    def calibrate(self, batch: Batch) -> None:
        series = self.series(batch)
        self.centre[self.axes :] = series[..., self.axes :].mean((0, 1))
        self.scale[:] = (series - self.centre).abs().mean((0, 1))
        self.scale[: self.axes] = self.scale[: self.axes].mean()
        self.scale.clamp_(min=TINY)

    def inputs(self, batch: Batch) -> torch.Tensor:
        return (self.series(batch) - self.centre) / self.scale

    def loss(self, batch: Batch) -> torch.Tensor:
        inputs = self.inputs(batch)
        if self.architecture.learns == "window":
            return self.objective(inputs, inputs)
        return (self.output(self.embed(batch)) - inputs[:, -1]).square().sum(1).mean()

    def embed(self, batch: Batch) -> torch.Tensor:
        if self.architecture.learns == "window":
            return super().embed(batch)
        return self.summary(self.inputs(batch)[:, :-1])

    @torch.inference_mode()
    def shapes(self, latent: np.ndarray) -> np.ndarray:
        """The `series` that latents stand for."""
        decoded = self.decode(torch.from_numpy(latent).to(self.scale), self.span)
        return (decoded * self.scale + self.centre).double().cpu().numpy()

    @torch.inference_mode()
    def rebuild(self, batch: Batch) -> np.ndarray:
        """Each window through the autoencoder, and back in the axes that it came in."""
        series, path = self.shapes(self.estimate(batch)["latent"]), batch["positions"]
        if self.architecture.positions == "aligned":
            series[..., : self.axes] = series[..., : self.axes] @ own_axes(path).cpu().numpy()
        # The mean position is far less noisy than the first, at which the window was cut.
        offset = path[..., : self.axes].mean(1).cpu().numpy() - series[..., : self.axes].mean(1)
        series[..., : self.axes] += offset[:, None]
        return series


SILHOUETTE = 2000  # windows; its work grows with their square


class CosineFinder(Finder):
    kind: Literal["cosine"]
    network: ClassVar = ShapeVae
    most_states: int = Field(ge=2)  # in the table of criteria
    mask: BrownianMask | None

    def shapes(self, network: ShapeVae, count: int) -> dict[str, tuple[int, ...]]:
        plan = network.architecture
        width = plan.latent if plan.learns == "window" else plan.hidden
        return {"direction": (count, width), "length": (count,)}

    def find(self, network: ShapeVae, tracks: Tracks, count: int | None, seed: int) -> Found:
        if count is None:
            raise SptlabError(
                "The published recipe does not choose the number of states. Give states=; its "
                "report has the criteria for other numbers."
            )
        embedding = embed(network, tracks)
        kept = ~self._masked(tracks, embedding)
        latent = embedding.vectors[kept]
        distinct = len(np.unique(latent[:, 0]))
        if distinct <= count:
            raise SptlabError(
                f"Only {distinct} different windows are left for {count} states. Lower states=, "
                "narrow the Brownian mask, or give more tracks."
            )
        unit, rows, found = normalize(latent), [], {}
        few = np.linspace(0, len(unit) - 1, min(len(unit), SILHOUETTE)).astype(int)
        for k in sorted({*range(1, min(self.most_states + 1, distinct)), count}):
            clusters = KMeans(k, n_init=5 if k == count else 1, random_state=seed).fit(unit)
            labels = np.full(len(kept), NO_STATE)
            labels[kept] = own = clusters.labels_
            shares = votes(len(tracks.frames), embedding.starts, embedding.window, labels, k)
            order = slow_to_fast(tracks, shares, max(embedding.window // 3, 1))
            length = np.bincount(own, np.linalg.norm(latent, axis=1)) / np.bincount(own)
            found[k] = {"direction": clusters.cluster_centers_[order], "length": length[order]}
            stays = segments(tracks, majority(shares))[0].lengths
            several = 1 < len(np.unique(own[few])) < len(few)
            rows.append(
                {
                    "states": k,
                    "inertia": clusters.inertia_ / len(unit),
                    "silhouette": silhouette_score(unit[few], own[few]) if several else np.nan,
                    "overlap": _overlap(self.centres(network, found[k])),
                    "mean_dwell_frames": stays.mean() if len(stays) else np.nan,
                }
            )
        table = pd.DataFrame(rows)
        table["elbow"] = table.index == _elbow(table["states"], table["inertia"])
        return Found(found[count], table, table["silhouette"][table["states"] == count].item())

    def centres(self, network: ShapeVae, states: States) -> np.ndarray:
        """The cluster centres, decoded: (states, points, columns). A lone LSTM has none."""
        if network.architecture.learns != "window":
            return np.empty((0, 0, 0))
        return network.eval().shapes(states["direction"] * states["length"][:, None])

    def probability(self, network: ShapeVae, states: States, tracks: Tracks) -> np.ndarray:
        embedding, centres = embed(network, tracks), states["direction"]
        if not len(embedding.starts):
            return np.zeros((len(tracks.frames), len(centres)))
        labels = pairwise_distances_argmin(normalize(embedding.vectors), centres)
        labels[self._masked(tracks, embedding)] = NO_STATE
        return votes(len(tracks.frames), embedding.starts, embedding.window, labels, len(centres))

    def denoise(
        self, network: ShapeVae, states: States, tracks: Tracks, noise: float
    ) -> dict[str, np.ndarray]:
        plan = network.eval().architecture
        if plan.learns != "window":
            return {}

        def rebuilt(starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            batch = windows(tracks, starts, plan.window - 1)
            series = network.rebuild({name: v.to(network.scale) for name, v in batch.items()})
            series[..., : network.axes] += tracks.positions[starts, None, : network.axes]
            return starts, series

        names, starts = [*AXES[: network.axes], *plan.channels], window_starts(tracks, plan.window)
        size = max(POINTS_AT_ONCE // plan.window, 1)
        parts = (rebuilt(starts[first : first + size]) for first in range(0, len(starts), size))
        return dict(zip(names, unroll((len(tracks.frames), len(names)), parts).T, strict=True))

    def _masked(self, tracks: Tracks, embedding: Embedding) -> np.ndarray:
        if self.mask is None:
            return np.zeros(len(embedding.starts), bool)
        alpha, error = over_windows(power_law, tracks, embedding.starts, embedding.window).T
        return self.mask.covers(alpha, error)


def _overlap(centres: np.ndarray) -> float:
    """Of the two most alike: 1 - |a - b| / (|a| + |b|), which is 1 where they coincide."""
    norm = np.linalg.norm
    each = (1 - norm(a - b) / (norm(a) + norm(b)) for a, b in combinations(centres, 2))
    return float(max(each, default=np.nan))


def _elbow(counts: pd.Series, inertia: pd.Series) -> int:
    """The row that lies farthest below the chord from the first to the last."""
    return int(np.argmax(np.interp(counts, counts.iloc[[0, -1]], inertia.iloc[[0, -1]]) - inertia))
