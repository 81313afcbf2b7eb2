"""A sweep from start to end: check every job, run those that are left, and sum them up."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from sptlab.errors import SptlabError
from sptlab.evaluation.base import HIGHER_IS_BETTER, LOWER_IS_BETTER, Objective
from sptlab.report.folder import SWEEP, folder_lock, require_unused
from sptlab.training.checkpoints import sigterm_interrupts
from sptlab.training.config import Config, completed, resolve
from sptlab.training.overrides import key_of, value_of
from sptlab.training.record import TRACEBACK
from sptlab.training.run import Checker
from sptlab.training.sweep.jobs import DONE, Job, Worker
from sptlab.training.sweep.launchers import launcher_of
from sptlab.training.sweep.stored import MULTIRUN, StoredSweep
from sptlab.training.sweep.summary import summarise, write_table


class Sweep:
    """A grid or a search, whose folder holds a run for each job."""

    def __init__(
        self, config: DictConfig, context: HydraContext, stored: StoredSweep, resuming: bool
    ) -> None:
        self.config, self.context, self.stored, self.resuming = config, context, stored, resuming
        self.folder = Path(config.hydra.sweep.dir)
        if value_of("hydra.sweep.subdir", config.hydra.overrides.hydra):
            raise SptlabError(
                "Jobs are numbered, and sweep.csv names them: drop hydra.sweep.subdir."
            )
        self.rank_by: Objective | None = None  # known once a job's evaluator has been built
        self.worker, self.checker = Worker(), Checker()
        self.launcher = launcher_of(config, context, self.worker)

    @property
    def jobs(self) -> list[Job]:
        return [Job(self.folder / str(n), tuple(each)) for n, each in enumerate(self.stored.jobs)]

    def run_to_the_end(self, arguments: list[str]) -> None:
        """Run the jobs of these overrides and sum them up. A failed job is an error at the end."""
        params = self.config.hydra.sweeper.get("params") or {}
        lines = [*(f"{key}={value}" for key, value in params.items()), *arguments]
        parsed = OverridesParser.create(self.context.config_loader).parse_overrides(lines)
        overrides = list({item.get_key_element(): item for item in parsed}.values())
        self.folder.mkdir(parents=True, exist_ok=True)
        with sigterm_interrupts(), folder_lock(self.folder):
            if not self.resuming:
                require_unused(self.folder)
            try:
                self._run_all(overrides)
            except KeyboardInterrupt:
                if not (self.folder / SWEEP).exists():
                    raise
                command = self.stored.resume_command(self.folder)
                raise KeyboardInterrupt(f"Go on with: {command}") from None
            finally:
                if (self.folder / SWEEP).exists():
                    for job in self.jobs:
                        job.settle()
                    write_table(self.jobs, self.folder)
            summarise(self.jobs, self.folder, self.rank_by, self._flags())
        if failed := [job.folder.name for job in self.jobs if job.status not in DONE]:
            raise SptlabError(
                f"{len(failed)} of {len(self.jobs)} jobs failed: {', '.join(failed)}. Each has a "
                f"{TRACEBACK} in its folder under {self.folder}."
            )

    def _run_all(self, overrides: list[Override]) -> None:
        settings = self.config.hydra.sweeper
        if "n_trials" in settings and "sampler" in settings:
            from sptlab.training.sweep.search import Search

            Search(self, overrides).run()
        elif set(settings) <= {"_target_", "max_batch_size", "params"}:
            self._grid(overrides)
        else:
            kind = self.config.hydra.runtime.choices["hydra/sweeper"]
            raise SptlabError(f"sptlab sweeps by grid or with Optuna, not with {kind}.")

    def _grid(self, overrides: list[Override]) -> None:
        if any(item.is_interval_sweep() for item in overrides):
            raise SptlabError("A grid has no intervals. To search them, add sweep=search.")
        if self.config.pruner:
            raise SptlabError("A grid runs every job to its end. To prune, add sweep=search.")
        grid = [list(job) for job in product(*map(_choices, overrides))]
        if self.stored.jobs and len(self.stored.jobs) != len(grid):
            raise SptlabError(f"The command no longer gives the jobs of {self.folder}.")
        configs = [self.checked(each, number) for number, each in enumerate(grid)]
        self.stored.jobs = grid
        self.run(list(zip(self.jobs, configs, strict=True)))

    def checked(self, overrides: Sequence[str], number: int = 0) -> Config:
        """A job's resolved config, once all that it describes has been built."""
        config = self.composed(overrides, number)
        self.check(config)
        return config

    def check(self, config: Config) -> None:
        """Refuse a job that could not start, or that `rank_by` could not rank."""
        evaluator = self.checker(config)
        if score := str(self.config.rank_by or "").removeprefix("val/"):
            if not evaluator.direction(score):
                words = ", ".join([*LOWER_IS_BETTER, *HIGHER_IS_BETTER, *evaluator.directions])
                raise SptlabError(f"rank_by={score} needs a score with a direction: {words}.")
            self.rank_by = Objective(score, evaluator.direction(score))

    def composed(self, overrides: Sequence[str], number: int) -> Config:
        """A job's resolved config."""
        config: Any = self.context.config_loader.load_sweep_config(self.config, list(overrides))
        config.hydra.job.num = number
        HydraConfig.instance().set_config(config)
        try:
            own = OmegaConf.masked_copy(config, [key for key in config if key != "hydra"])
            plain = resolve(completed(own, overrides))
        finally:
            HydraConfig.instance().set_config(self.config)
        if self.launcher.parallel:
            plain["trainer"]["enable_progress_bar"] = False  # the bars would overwrite each other
        return plain

    def run(self, work: Sequence[tuple[Job, Config]]) -> None:
        """Run those of these jobs that are not done."""
        for job, config in work:
            job.require_same(config)
        self.stored.write(self.folder)
        left = [(job, config) for job, config in work if job.status not in DONE]
        for job, config in left:
            job.prepare(config)
        for batch in self.launcher.batches([job for job, _ in left]):
            write_table(self.jobs, self.folder)
            self.launcher.run(batch)

    def _flags(self) -> list[str]:
        """What a job needs, beside its overrides, to run alone."""
        given = [item for item in self.stored.arguments if item not in MULTIRUN]
        flags = [item for item in given if item.startswith("-") or "=" not in item]
        return flags + ["--run"] * any(key_of(item) == "sweep" for item in given)


def _choices(override: Override) -> list[str]:
    """An override for each value that a grid gives to its key."""
    key = override.get_key_element()
    if override.is_sweep_override():
        return [f"{key}={value}" for value in override.sweep_string_iterator()]
    if override.is_delete() and override.value() is None:
        return [key]
    return [f"{key}={override.get_value_element_as_str()}"]
