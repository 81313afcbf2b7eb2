"""Bayesian search on validation scores, by Optuna's ask and tell, from a study that is stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import optuna
from hydra.core.override_parser.types import Override, Transformer
from hydra.errors import HydraException
from omegaconf import OmegaConf
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState
from sqlalchemy import URL

from sptlab.errors import SptlabError, unknown
from sptlab.evaluation.base import Objective
from sptlab.training.config import Config, build
from sptlab.training.loggers import StepLogger
from sptlab.training.overrides import key_of
from sptlab.training.record import Pruned
from sptlab.training.sweep.jobs import Job
from sptlab.training.sweep.stored import inert
from sptlab.training.task import build_evaluator

if TYPE_CHECKING:
    from sptlab.training.sweep.driver import Sweep


class Search:
    """Draws trials a few at a time, runs each as a job of the sweep, and tells their scores."""

    def __init__(self, sweep: "Sweep", overrides: Sequence[Override]) -> None:
        self.sweep, self.settings = sweep, sweep.config.hydra.sweeper
        self.direction = getattr(self.settings.direction, "name", self.settings.direction)
        if self.direction not in ("minimize", "maximize"):
            raise SptlabError("A search has one objective: its direction is minimize or maximize.")
        if min(self.settings.n_trials, self.settings.n_jobs) < 1:
            raise SptlabError("hydra.sweeper.n_trials and n_jobs are whole numbers from 1 up.")
        if self.settings.custom_search_space or self.settings.sampler.get("_partial_"):
            raise SptlabError(
                "A search draws from the ranges of its overrides, with no custom_search_space and "
                "no grid sampler. For a grid, leave out sweep= and hydra/sweeper=."
            )
        searched = [item for item in overrides if item.is_sweep_override()]
        self.space = {item.get_key_element(): distribution_of(item) for item in searched}
        if "seed" in map(key_of, self.space):
            raise SptlabError("A search over seeds finds luck. Try its best in a grid of seeds.")
        self.corners = list(_corners(overrides))
        self.fixed = [item for item in self.corners[0] if not self._is_searched(item)]

    def run(self) -> None:
        """Check the space, finish the trials that a stop left open, and draw the rest."""
        sweep, settings = self.sweep, self.settings
        for corner in self.corners:
            data = sweep.checked(corner)["data"]
            if 0 in (data.get("validation_size"), data.get("validation_share")):
                raise SptlabError("A search needs a validation set, and this data set has none.")
        self.objective = sweep.rank_by
        study = self._open_study()
        self._finish_open_trials(study)
        while (left := settings.n_trials - len(sweep.jobs)) > 0:
            trials = [study.ask(self.space) for _ in range(min(left, settings.n_jobs))]
            first = len(sweep.jobs)
            sweep.stored.jobs += [[*_lines(trial.params), *self.fixed] for trial in trials]
            numbers = [trial.number for trial in trials]
            self._run_trials(study, dict(zip(numbers, sweep.jobs[first:], strict=True)))

    def _open_study(self) -> optuna.Study:
        sweep, settings = self.sweep, self.settings
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        own = URL.create("sqlite", database=str(sweep.folder.absolute() / "study.db"))
        storage, name = settings.storage or own.render_as_string(), settings.study_name or "sptlab"
        sampler: Any = OmegaConf.to_container(settings.sampler, resolve=True)
        build(sampler, "hydra.sweeper.sampler")
        pruner: Any = OmegaConf.to_container(sweep.config.pruner, resolve=True)
        if pruner and not isinstance(build(pruner, "pruner"), optuna.pruners.BasePruner):
            raise SptlabError("pruner._target_ must name one of Optuna's pruners.")
        sweep.stored.write(sweep.folder)
        study = optuna.create_study(
            storage=storage, study_name=name, direction=self.direction, load_if_exists=True
        )
        if sampler.get("seed") is not None:  # with its first seed it would repeat its first trials
            sampler["seed"] += len(study.trials)
        study.sampler = build(sampler, "hydra.sweeper.sampler")
        self.pruning = Pruning(storage, name, pruner, self.objective) if pruner else None
        sweep.worker.watchers = self.pruning
        return study

    def _run_trials(self, study: optuna.Study, jobs: dict[int, Job]) -> None:
        """Run the jobs of these trials, by the trials' numbers, and tell the study."""
        ready: list[tuple[Job, Config]] = []
        for job in jobs.values():
            config = self.sweep.composed(job.overrides, int(job.folder.name))
            try:
                self.sweep.check(config)
                ready.append((job, config))
            except (SptlabError, HydraException) as error:  # values that are valid only apart
                job.prepare(config)
                job.fail(error)
        if self.pruning:
            self.pruning.trials = {job.folder.name: number for number, job in jobs.items()}
        self.sweep.run(ready)
        for number, job in jobs.items():
            if (value := self._value(study, job)) is not None:
                study.tell(number, value)
            else:
                study.tell(
                    number, state=TrialState.PRUNED if job.status == "pruned" else TrialState.FAIL
                )

    def _finish_open_trials(self, study: optuna.Study) -> None:
        """A stopped sweep leaves trials that were drawn but never scored."""
        sweep, trials = self.sweep, study.get_trials(states=[TrialState.RUNNING])
        unscored: dict[int, Job] = {}
        for number, job in reversed(list(enumerate(sweep.jobs))):
            drawn = [item for item in job.overrides if self._is_searched(item)]
            trial = next((t for t in trials if set(_lines(t.params)) == set(drawn)), None)
            # The stored overrides may be someone else's: only the drawn values are taken up.
            for item in drawn:
                if not inert(item) and not any(item in each for each in self.corners):
                    raise SptlabError(f"{sweep.folder} has a trial outside its space: {item}")
            sweep.stored.jobs[number] = [*drawn, *self.fixed]
            job = sweep.jobs[number]
            if trial:
                trials.remove(trial)
                unscored = {trial.number: job} | unscored
            elif job.status == "finished":
                job.require_same(sweep.composed(job.overrides, number))
        self._run_trials(study, unscored)

    def _is_searched(self, override: str) -> bool:
        return override.partition("=")[0] in self.space

    def _value(self, study: optuna.Study, job: Job) -> float | None:
        metrics = job.metrics
        if not metrics:
            return None
        self.objective = objective = self.objective or job.objective
        if objective is None or f"val/{objective.score}" not in metrics:
            known = [key.removeprefix("val/") for key in metrics if key.startswith("val/")]
            raise unknown(
                "validation score", objective.score if objective else "", known or ["none"]
            )
        value = metrics[f"val/{objective.score}"]
        return None if value is None else _along(study, objective) * value


def _along(study: optuna.Study, objective: Objective) -> int:
    """1 if the score runs in the study's direction, and -1 if it has to be negated."""
    return objective.sign * (1 if study.direction.name == "MAXIMIZE" else -1)


@dataclass
class Pruning:
    """What a job needs, in whichever process it runs, to report to its trial."""

    storage: str
    study_name: str
    pruner: Config
    objective: Objective | None  # by default each job's own
    trials: dict[str, int] = field(default_factory=dict)  # a job's folder name -> its trial

    def __call__(self, folder: Path, config: Config) -> list[StepLogger]:
        storage = optuna.storages.get_storage(self.storage)
        study = optuna.load_study(
            study_name=self.study_name, storage=storage, pruner=build(self.pruner, "pruner")
        )
        trial_id = storage.get_trial_id_from_study_id_trial_number(
            storage.get_study_id_from_name(self.study_name), self.trials[folder.name]
        )
        return [TrialReporter(optuna.Trial(study, trial_id), self.objective, config)]


class TrialReporter(StepLogger):
    """Reports each validation score to a trial, and ends the run if Optuna would prune it."""

    def __init__(self, trial: optuna.Trial, objective: Objective | None, config: Config) -> None:
        super().__init__()
        self.direction = build_evaluator(config["evaluator"]).direction
        self.last_step = config["trainer"]["max_steps"]
        self.trial, self.objective = trial, objective
        self.reported = set(trial.study.trials[trial.number].intermediate_values)  # before a stop

    def log_step(self, values: dict[str, float], step: int) -> None:
        objective = self.objective or Objective.among(values, self.direction)
        if not objective or f"val/{objective.score}" not in values or step in self.reported:
            return
        self.reported.add(step)
        value = _along(self.trial.study, objective) * values[f"val/{objective.score}"]
        self.trial.report(value, step)
        if step < self.last_step and self.trial.should_prune():
            raise Pruned(f"pruned at step {step}")


def distribution_of(override: Override) -> BaseDistribution:
    """Optuna's form of `interval(...)`, `range(...)` or a choice in Hydra's grammar."""
    sweep: Any = override.value()
    if override.is_interval_sweep():
        whole = isinstance(sweep.start, int) and isinstance(sweep.end, int)
        kind = IntDistribution if whole else FloatDistribution
        return kind(sweep.start, sweep.end, log="log" in sweep.tags)
    values: list[Any] = list(override.sweep_iterator(transformer=Transformer.encode))
    if not values:
        raise SptlabError(f"{override.input_line} holds no value.")
    if override.is_range_sweep() and not (sweep.shuffle or sweep.transformers):
        kind = IntDistribution if isinstance(values[0], int) else FloatDistribution
        return kind(min(values), max(values), step=abs(sweep.step))
    return CategoricalDistribution(values)


def _lines(params: dict[str, Any]) -> list[str]:
    return [f"{key}={value}" for key, value in params.items()]


def _corners(overrides: Sequence[Override]) -> Iterator[list[str]]:
    """Jobs that between them hold every choice, and both ends of every range."""
    values: dict[str, list[Any]] = {}
    for item in overrides:
        if item.is_interval_sweep():
            interval: Any = item.value()
            each = [interval.start, interval.end]
        elif item.is_sweep_override():
            each = list(item.sweep_string_iterator())
            each = [each[0], each[-1]] if item.is_range_sweep() else each
        else:
            each = [item.get_value_element_as_str()]
        values[item.get_key_element()] = each
    first = {key: each[0] for key, each in values.items()}
    yield _lines(first)
    for key, each in values.items():
        yield from (_lines(first | {key: value}) for value in each[1:])
