"""The network that an analysis reads with: the shipped one, or that of a user's run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Self

from sptlab.errors import SptlabError
from sptlab.nn import store
from sptlab.nn.store import N
from sptlab.simulate.batch import Domain


@dataclass(frozen=True)
class Weights(Generic[N]):
    """A trained network, with the kind of tracks that it was trained on."""

    network: N
    domain: Domain
    name: str  # begins a sentence

    @classmethod
    def load(cls, kind: type[N], shipped: str, run: Path | None) -> Self:
        """The network of the user's `run`, or without one the shipped weights of that name."""
        path = run.expanduser() if run else store.shipped()[shipped]
        name = f"The network of {run}" if run else "The shipped network"
        return cls(*store.load(kind, path), name)

    def require_dims(self, dims: int) -> None:
        """Refuse tracks of a dimension that the network was not trained on."""
        if dims not in self.domain.dims:
            seen = " and ".join(f"{d}D" for d in self.domain.dims)
            raise SptlabError(
                f"{self.name} was trained on {seen} tracks, and these are {dims}D. "
                f"Leave out weights=, or train with data.dims={dims}."
            )

    def other_length(self, what: str, steps: int, mend: str) -> SptlabError:
        """The error for windows or tracks of another length. `mend` says what to do."""
        fewest, most = self.domain.steps
        span = f"{fewest} to {most}" if fewest < most else most
        return SptlabError(
            f"{self.name} was trained on {what} of {span} steps, not {steps}. {mend}"
        )
