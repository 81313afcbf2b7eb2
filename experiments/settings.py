"""Options of a reproduction."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, field_validator

from sptlab.options import Options


class Settings(Options):
    scale: Literal["quick", "full", "tiny"] = "quick"
    """quick: our models and the fast paper/ recipes. full: all recipes. tiny: a trial run."""

    budget: float | None = Field(None, ge=0, le=1)
    """The share of their steps that the paper/ recipes train for; 0 leaves all of them out."""

    recordings: Path | None = None
    """The folder of the authors' public files."""

    seed: NonNegativeInt = 0
    """Seed of the training and of the stand-ins."""

    trainer: dict[str, Any] = Field(default_factory=dict)
    """trainer.NAME= goes to every run, as in `sptlab train`."""

    cache: Path = Path("outputs", "cache")
    """Where runs and finished figures are kept for reuse; by default outputs/cache."""

    out: Path | None = None
    """The output folder; by default a new one under outputs/."""

    @field_validator("recordings", "cache", "out")
    @classmethod
    def _expanded(cls, path: Path | None) -> Path | None:
        return path and path.expanduser()

    @field_validator("trainer")
    @classmethod
    def _counted(cls, trainer: dict[str, Any]) -> dict[str, Any]:
        return {k: int(v) if k == "max_steps" else v for k, v in trainer.items()}

    @field_validator("recordings")
    @classmethod
    def _exists(cls, path: Path | None) -> Path | None:
        if path and not path.is_dir():
            raise ValueError("there is no such folder")
        return path
