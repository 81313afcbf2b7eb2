"""What a figure works with: runs that are trained once, the scale, and the user's files."""

import io
import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import sptlab
from sptlab.evaluation.base import Evaluator
from sptlab.nn.base import Prediction
from sptlab.tracks import Tracks
from sptlab.training.config import build, compose
from sptlab.training.estimators import predict
from sptlab.training.task import assemble

from .cache import digest, stamps
from .settings import Settings

T = TypeVar("T")
TINY_STEPS = 2
QUICK_RECIPES = ("paper/hurst", "paper/fingerprint")  # they take a few minutes on one core


@dataclass(frozen=True)
class Run:
    """A finished run. An estimator is "model" or the name of a baseline."""

    recipe: str  # the experiment, and its length if that was changed
    path: Path
    config: dict[str, Any] = field(compare=False)

    @property
    def title(self) -> str:
        """The recipe in words, for a panel or a legend."""
        experiment, _, length = self.recipe.partition(", ")
        whose = "the paper's recipe" if experiment.startswith("paper/") else "sptlab's default"
        return f"{whose} ({length})" if length else whose

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        return json.loads((self.path / "metrics.json").read_bytes())

    def score(self, name: str, estimator: str = "model") -> float:
        """NaN where the run has no finite value."""
        value = self.metrics[name if estimator == "model" else f"{estimator}/{name}"]
        return float("nan") if value is None else value

    @cached_property
    def data(self) -> Any:
        return build(self.config["data"], "data")

    @cached_property
    def evaluator(self) -> Evaluator:
        return assemble(self.config | {"baselines": {}}, data=self.data).evaluator

    def estimator(self, name: str = "model") -> Any:
        own = name == "model"
        estimator = build(self.config["model"] if own else self.config["baselines"][name], name)
        estimator.load(self.path if own else self.path / "baselines" / name)
        return estimator

    def predict(self, name: str = "model", parts: list[Tracks] | None = None) -> Prediction:
        """For the test set, unless other `parts` are given."""
        return predict(self.estimator(name), self.data.test if parts is None else parts)


@dataclass(eq=False)
class Lab:
    """One for all the figures of a command, so `functools.cache` can share work among them."""

    settings: Settings
    paths: Sequence[str]  # the user's own files
    reading: Mapping[str, Any]  # their options of `sptlab.read`
    options: Mapping[str, Any]  # those of `paper.yaml` that were given
    used: list[Run] = field(default_factory=list)

    def size(self, tiny: T, quick: T, full: T | None = None) -> T:
        """The value for this scale; `full` defaults to `quick`."""
        full = quick if full is None else full
        return {"tiny": tiny, "quick": quick, "full": full}[self.settings.scale]

    @property
    def budget(self) -> float:
        """The share of their steps that the paper/ recipes get; 0 leaves them out."""
        given = self.settings.budget
        return self.size(0.0, 0.0, 1.0) if given is None else given

    def includes(self, recipe: str) -> bool:
        """Whether a paper/ recipe is run. Unless `budget=` is given, a quick one always is."""
        return bool(self.budget) or (self.settings.budget is None and recipe in QUICK_RECIPES)

    @cached_property
    def tracks(self) -> Tracks | None:
        """The user's own, if there are any."""
        return sptlab.read(list(self.paths), **self.reading) if self.paths else None

    def recording(self, name: str) -> Path | None:
        """A public file, such as "deepcalib/Data_Example1b.mat", if `recordings=` holds it."""
        folder = self.settings.recordings
        return folder / name if folder and (folder / name).exists() else None

    def folder(self, name: str, *key: Any) -> Path:
        """A place in the cache for whatever `key` describes in full. It may not exist yet."""
        stem = f"{name.replace('/', '-')}_{digest(version('sptlab'), key)}"
        return self.settings.cache / "runs" / stem

    def steps(self, experiment: str) -> int:
        """How long it trains, by `trainer.max_steps=`, the scale and the budget."""
        share = self.budget if self.budget and experiment.startswith("paper/") else 1
        steps = self.size(TINY_STEPS, max(round(share * _whole(experiment)), 1))
        return self.settings.trainer.get("max_steps", steps)

    def runs(self, experiment: str, *overrides: str) -> list[Run]:
        """Our default, and the paper/ recipe of the same name if that is included."""
        names = [experiment, *filter(self.includes, [f"paper/{experiment}"])]
        return [self.train(name, *overrides) for name in names]

    def train(self, experiment: str, *overrides: str) -> Run:
        """Train, go on with an unfinished run of the same config, or reuse a finished one."""
        arguments = [f"experiment={experiment}", f"seed={self.settings.seed}"]
        arguments += [f"trainer.max_steps={self.steps(experiment)}", *overrides]
        if self.settings.scale == "tiny":
            arguments += [f"trainer.max_steps={TINY_STEPS}", "trainer.validations=1"]
        arguments += [f"++trainer.{name}={value}" for name, value in self.settings.trainer.items()]
        config = compose(arguments)
        read = config["data"].get("path") or []
        folder = self.folder(experiment, config, stamps([read] if isinstance(read, str) else read))
        _finish(folder, arguments)
        steps, whole = config["trainer"]["max_steps"], _whole(experiment)
        recipe = experiment if steps == whole else f"{experiment}, {steps} of {whole} steps"
        self.used.append(Run(recipe, folder, config))
        return self.used[-1]


@cache
def _whole(experiment: str) -> int:
    return compose([f"experiment={experiment}"])["trainer"]["max_steps"]


def _finish(folder: Path, arguments: list[str]) -> None:
    record = folder / "run.json"
    if not record.exists():
        shutil.rmtree(folder, ignore_errors=True)  # a run that was killed as it began
        arguments = [*arguments, f"out={folder}"]
    elif json.loads(record.read_bytes())["status"] == "finished":
        return
    else:
        arguments = [f"resume={folder}"]
    print(f"  training {folder}", flush=True)
    with redirect_stdout(io.StringIO()):  # its scores stay in its own report
        sptlab.train(*arguments)
