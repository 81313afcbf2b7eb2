"""A bead in a gel: fBm within cages, and a continuous-time random walk between them."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from sptlab.simulate.batch import Batch, Domain, Target, numpy_generator
from sptlab.simulate.fbm import Share, fbm_paths
from sptlab.simulate.stream import Range, Simulation, log_uniform, uniform


class GelData(Simulation):
    """Simulated tracks of caged fBm with hops between cages, at heavy-tailed waiting times.

    The channel `label` is 1 during a hop, and 0 in a cage.
    """

    steps: Annotated[int, Field(ge=2)]
    dims: Annotated[int, Field(ge=1, le=3)]
    hurst: Range[Share]
    step_size: Range[PositiveFloat]  # of the fBm, per axis
    tail: PositiveFloat  # a wait outlasts t with probability (shortest_wait / t) ** tail
    shortest_wait: PositiveFloat  # frames
    hop_frames: PositiveInt  # a hop is so many Brownian steps
    hop_size: NonNegativeFloat  # of a whole hop, per axis, in steps of the track's fBm

    @property
    def truth(self) -> dict[str, Target]:
        return {"hurst": Target("track"), "label": Target("point", ("caged", "hopping"))}

    @property
    def domain(self) -> Domain:
        return Domain((self.steps, self.steps), (self.dims,), ideal_camera=True)

    def sample(self, count: int, rng: torch.Generator) -> Batch:
        hurst, size = uniform(self.hurst, count, rng), log_uniform(self.step_size, count, rng)
        caged = fbm_paths(hurst, 0 * hurst, self.steps, self.dims, rng)
        own = numpy_generator(rng)
        hopping = self._hopping(count, own)
        steps = own.normal(0, self.hop_size / np.sqrt(self.hop_frames), caged.shape)
        walk = torch.from_numpy((hopping[..., None] * steps).cumsum(axis=1)).to(caged)
        return {
            "positions": size.float()[..., None] * (caged + walk),
            "hurst": hurst.float().expand(-1, self.steps + 1),
            "label": torch.from_numpy(hopping).to(caged),
        }

    def _hopping(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Whether the step to each point belongs to a hop. Each track begins with a fresh wait."""
        most = int(self.steps / (self.shortest_wait + self.hop_frames)) + 1
        waits = self.shortest_wait * (1 + rng.pareto(self.tail, (count, most)))
        ends = np.ceil((waits + self.hop_frames).cumsum(axis=1))
        change = np.zeros((count, self.steps + 2), int)
        for frames, sign in ((ends - self.hop_frames, 1), (ends, -1)):
            column = frames.clip(max=self.steps + 1).astype(int)
            np.add.at(change, (np.arange(count)[:, None], column), sign)
        return change.cumsum(axis=1)[:, :-1] > 0
