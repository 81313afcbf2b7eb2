"""The published way to states: k-means on the directions of the latents, and a majority vote."""

from itertools import combinations
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin, silhouette_score
from sklearn.preprocessing import normalize

from sptlab.errors import SptlabError
from sptlab.methods.segment.finder import Finder, Found, States, embed
from sptlab.methods.segment.kinetics import Embedding
from sptlab.methods.segment.mask import BrownianMask
from sptlab.methods.segment.network import ShapeVae
from sptlab.methods.segment.shapes import over_windows, power_law
from sptlab.nn.base import POINTS_AT_ONCE
from sptlab.simulate.batch import windows
from sptlab.stats.rolling import majority, unroll, votes, window_starts
from sptlab.stats.segments import NO_STATE, segments, slow_to_fast
from sptlab.tracks import AXES, Tracks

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
