"""Options of the segmentation, and the tracks that it can use."""

from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from sptlab.analysis.camera import CameraSettings
from sptlab.analysis.survey import motionless, step_counts
from sptlab.options import Options, listed
from sptlab.tracks import Tracks


class BrownianMask(Options):
    """Leaves out the windows whose MSD is close to a power law of exponent 1."""

    alpha: PositiveFloat  # the most that a Brownian window's exponent differs from 1
    error: PositiveFloat  # the most that its ln MSD departs from that line, as a root mean square

    def covers(self, alpha: np.ndarray, error: np.ndarray) -> np.ndarray:
        """Which windows are Brownian, from the exponent and the error of their power law."""
        return (np.abs(alpha - 1) <= self.alpha) & (error <= self.error)


FEWEST_STEPS = 3
NETWORK = ("channels", "positions", "seeds", "trainer")  # options
TRAINING = ("recipe", "window", *NETWORK)


Listed = BeforeValidator(listed)


class TrainingLength(Options):
    """The one setting of Lightning's Trainer that the analysis takes."""

    max_steps: PositiveInt


class Settings(CameraSettings):
    """States of motion and their dwell times, learnt from the tracks without labels."""

    seed: NonNegativeInt = 0
    """Seed of the training and the clustering."""

    states: int | None = Field(default=None, ge=1, le=20)
    """The number of states; by default as many as the tracks bear out."""

    weights: Path | None = None
    """An earlier segmentation, whose states label these tracks. Nothing is trained."""

    drop: Annotated[list[NonNegativeInt], Listed] | None = None
    """With weights=: leave out these of its states, and divide the rest anew."""

    recluster: Annotated[list[NonNegativeInt], Listed] | None = None
    """With weights=: divide only these of its states further."""

    recipe: Literal["default", "hmm", "paper", "compact"] = "default"
    """`hmm`: no network. `paper`: Deep-SEES as published, in hours. `compact`: that, in seconds."""

    window: int | None = Field(default=None, ge=4)
    """Points per window; by default 30, or fewer where the tracks are short."""

    seeds: PositiveInt | None = None
    """Train so many networks, and keep the best."""

    trainer: TrainingLength | None = None
    """trainer.max_steps= is the length of the training."""

    channels: Annotated[list[str], Listed] | None = None
    """Columns to read beside the positions, such as an angle or an intensity."""

    positions: Literal["aligned", "shifted", "unused"] | None = None
    """`unused` reads the channels alone. With `shifted`, the paper's recipe rotates no window."""

    mask: BrownianMask | None = None
    """Paper's recipe: leave out windows within mask.alpha= of Brownian, fit to mask.error=."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.drop is not None and self.recluster is not None:
            raise ValueError("Give drop= or recluster=, not both.")
        if self.weights:
            for name in TRAINING:
                if getattr(self, name) != type(self).model_fields[name].default:
                    raise ValueError(f"{name}= applies to training, and weights= trains nothing.")
        elif self.drop is not None or self.recluster is not None:
            raise ValueError("drop= and recluster= name the states of an earlier run, weights=.")
        elif not self.published and (self.mask or self.positions == "shifted"):
            raise ValueError("mask= and positions=shifted need recipe=paper or compact.")
        elif self.recipe == "hmm" and any(getattr(self, name) for name in NETWORK):
            raise ValueError("recipe=hmm has no network, and so no " + "=, ".join(NETWORK) + "=.")
        elif self.published and not self.states:
            raise ValueError(
                f"recipe={self.recipe} does not choose the number of states. Give states=."
            )
        return self

    @property
    def published(self) -> bool:
        """Whether the recipe is the paper's, at either size."""
        return self.recipe in ("paper", "compact")

    def unusable(self, tracks: Tracks) -> dict[str, np.ndarray]:
        short = f"too short: fewer than {FEWEST_STEPS} single-frame steps"
        still = motionless(tracks) & (self.positions != "unused")
        return {short: step_counts(tracks) < FEWEST_STEPS, "constant position": still}
