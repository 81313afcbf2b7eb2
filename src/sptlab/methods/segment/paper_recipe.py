"""Deep-SEES as published: aligned windows, cosine k-means on their latents, a majority vote."""

from itertools import combinations
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin, silhouette_score
from sklearn.preprocessing import normalize
from torch import nn

from sptlab.errors import SptlabError
from sptlab.methods.segment.hmm_states import Found, States, shapes_of, state_count
from sptlab.methods.segment.settings import BrownianMask
from sptlab.methods.segment.vae import LstmVae, VaeArchitecture
from sptlab.methods.segment.windows import Embedding, align, over_windows, own_axes, power_law
from sptlab.nn.base import POINTS_AT_ONCE, TINY
from sptlab.options import Options
from sptlab.simulate.batch import Batch, windows
from sptlab.stats.rolling import majority, unroll, votes, window_starts
from sptlab.stats.segments import NO_STATE, segments, slow_to_fast
from sptlab.tracks import AXES, Tracks

SILHOUETTE = 2000  # windows; its work grows with their square


class ShapeArchitecture(VaeArchitecture):
    """The published network's further settings."""

    positions: Literal["aligned", "shifted", "unused"]
    learns: Literal["window", "last_point"]  # the second is a lone LSTM, with no autoencoder


class ShapeVae(LstmVae):
    """The published LSTM-VAE, which rebuilds each window's shape.

    The encoder's last state gives the latent, which starts an LSTM that is fed zeros.
    """

    architecture: ShapeArchitecture
    centre: torch.Tensor
    scale: torch.Tensor

    def __init__(self, **architecture: Any) -> None:
        super().__init__()
        plan = ShapeArchitecture.parse(architecture)
        width = plan.dims * (plan.positions != "unused") + len(plan.channels)
        self.build_encoder(plan, width)
        self.from_latent = nn.Linear(plan.latent, plan.hidden)
        self.decoder = nn.LSTM(1, plan.hidden, plan.layers, batch_first=True)
        self.output = nn.Linear(plan.hidden, width)
        self.span = plan.window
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
        if self.architecture.learns == "last_point":
            return (self.output(self.embed(batch)) - inputs[:, -1]).square().sum(1).mean()
        latent, penalty = self.sample(*self.to_latent(self._last_state(inputs)).chunk(2, dim=1))
        return (self.decode(latent) - inputs).square().sum() / len(inputs) + penalty

    def embed(self, batch: Batch) -> torch.Tensor:
        if self.architecture.learns == "last_point":
            return self._last_state(self.inputs(batch)[:, :-1])
        return self.to_latent(self._last_state(self.inputs(batch))).chunk(2, dim=1)[0]

    def _last_state(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.encoder(inputs)[0][:, -1]

    def decode(self, latent: torch.Tensor) -> torch.Tensor:
        """The standardised windows that latents stand for, (windows, points, columns)."""
        state = self.from_latent(latent).repeat(self.architecture.layers, 1, 1)
        zeros = latent.new_zeros(len(latent), self.span, 1)
        return self.output(self.decoder(zeros, (state, torch.zeros_like(state)))[0])

    @torch.inference_mode()
    def shapes(self, latent: np.ndarray) -> np.ndarray:
        """The `series` that latents stand for."""
        decoded = self.decode(torch.from_numpy(latent).float().to(self.device))
        return (decoded * self.scale + self.centre).cpu().double().numpy()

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


class CosineFinder(Options):
    """Finds states as published: k-means on the directions of the latents, and a majority vote."""

    kind: Literal["cosine"]
    network: ClassVar = ShapeVae
    most_states: int = Field(ge=2)  # in the table of criteria
    mask: BrownianMask | None

    def describes(self, network: ShapeVae, states: States) -> bool:
        """Whether saved arrays have the shapes of this finder's states."""
        plan = network.architecture
        width = plan.latent if plan.learns == "window" else plan.hidden
        count = state_count(states)
        return shapes_of(states) == {"direction": (count, width), "length": (count,)}

    def find(self, network: ShapeVae, tracks: Tracks, count: int | None, seed: int) -> Found:
        """So many cluster centres, and the criteria by which the paper chooses their number."""
        if count is None:
            raise SptlabError(
                "The published recipe does not choose the number of states. Give states=; its "
                "report has the criteria for other numbers."
            )
        embedding = Embedding.by_network(network, tracks)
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
        """The share of each point's windows in each state. The rest of a row is masked."""
        embedding, centres = Embedding.by_network(network, tracks), states["direction"]
        if not len(embedding.starts):
            return np.zeros((len(tracks.frames), len(centres)))
        labels = pairwise_distances_argmin(normalize(embedding.vectors), centres)
        labels[self._masked(tracks, embedding)] = NO_STATE
        return votes(len(tracks.frames), embedding.starts, embedding.window, labels, len(centres))

    def denoise(
        self, network: ShapeVae, states: States, tracks: Tracks, noise: float
    ) -> dict[str, np.ndarray]:
        """Coordinates and channels by name: each point's mean over its rebuilt windows."""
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
