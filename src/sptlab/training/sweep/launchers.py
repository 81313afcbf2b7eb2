"""Hydra's launchers, made to share cores and to outlive a job that dies."""

import os
import secrets
from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import joblib
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig

from sptlab.errors import SptlabError
from sptlab.training.environment import THREADS, environment
from sptlab.training.overrides import value_of
from sptlab.training.sweep.jobs import Job, Worker

TIME_LIMITS = 20  # after which a Slurm job is requeued no more


class Launcher:
    """Runs jobs one after another, in this process."""

    parallel = False

    def __init__(self, plugin: Any, config: DictConfig) -> None:
        self.plugin, self.config = plugin, config

    def batches(self, jobs: Sequence[Job]) -> Iterator[Sequence[Job]]:
        size = self.batch_size or max(len(jobs), 1)
        return (jobs[first : first + size] for first in range(0, len(jobs), size))

    @property
    def batch_size(self) -> int | None:
        return self.config.hydra.sweeper.get("max_batch_size") if self.parallel else 1

    def run(self, jobs: Sequence[Job]) -> None:
        each = [[*job.overrides, f"hydra.sweep.subdir={job.folder.name}"] for job in jobs]
        for result in self.plugin.launch(each, initial_job_idx=int(jobs[0].folder.name)):
            _ = result.return_value  # raises what even the worker could not record


def _threads(number: int) -> Any:
    """Limit the threads of the processes that start inside. A lower limit of the user's holds."""
    given = {name: os.environ.get(name, "") for name in THREADS}
    limits = {name: min(int(v), number) if v.isdigit() else number for name, v in given.items()}
    return environment(**{name: str(max(n, 1)) for name, n in limits.items()})


class Joblib(Launcher):
    """Runs jobs in parallel processes on this machine."""

    parallel = True

    def run(self, jobs: Sequence[Job]) -> None:
        workers = min(joblib.effective_n_jobs(self.config.hydra.launcher.n_jobs), len(jobs))
        self.plugin.joblib["n_jobs"] = max(workers, 2)  # with 1, a job's death would be ours
        self.plugin.joblib["batch_size"] = 1
        if workers == 1 and len(jobs) > 1:
            for job in jobs:
                self.run([job])
            return
        try:
            with _threads(joblib.cpu_count() // workers):
                super().run(jobs)
        except BrokenProcessPool as error:
            # joblib ends all its workers when one dies. Alone, only the guilty job dies again.
            if len(jobs) == 1:
                jobs[0].fail(error)
            for job in jobs if len(jobs) > 1 else ():
                if not job.ended:
                    self.run([job])


class Slurm(Launcher):
    """Submits jobs to Slurm as an array, through submitit, and waits for them."""

    parallel = True

    def __init__(self, plugin: Any, config: DictConfig) -> None:
        super().__init__(plugin, config)
        if plugin.params["nodes"] > 1 or (plugin.params["tasks_per_node"] or 1) > 1:
            raise SptlabError(
                "A job is one task on one node. For several devices, give trainer.devices= with "
                "hydra.launcher.gpus_per_node=."
            )
        given = value_of("hydra.launcher.max_num_timeout", config.hydra.overrides.hydra)
        if plugin.params.get("max_num_timeout") == 0 and not given:
            plugin.params["max_num_timeout"] = TIME_LIMITS

    def threads(self, jobs: int) -> int:
        params = self.plugin.params
        return params["cpus_per_task"] or params.get("cpus_per_gpu") or 1

    def run(self, jobs: Sequence[Job]) -> None:
        import submitit

        # submitit unpickles the results that it finds, so it never looks in a used folder.
        logs = jobs[0].folder.parent.absolute() / "submitit" / secrets.token_hex(4)
        self.plugin.params["submitit_folder"] = str(logs)
        try:
            with _threads(self.threads(len(jobs))):
                super().run(jobs)
        except RuntimeError as error:  # the launcher waits no longer than for the first death
            sent = [p.name.removesuffix("_submitted.pkl") for p in logs.glob("*_submitted.pkl")]
            if not sent:
                raise SptlabError(f"No job could be submitted: {error}") from None
            for name in sent:
                self.wait(submitit, logs, name)
            for job in jobs:
                job.fail(RuntimeError(f"The job died without a word. Its log is in {logs}."))

    def wait(self, submitit: Any, logs: Path, name: str) -> None:
        submitit.SlurmJob(logs, name).wait()


class LocalSubmitit(Slurm):
    """submitit on this machine, held to as many jobs at a time as there are cores for."""

    @property
    def batch_size(self) -> int:
        return max(joblib.cpu_count() // super().threads(1), 1)

    def threads(self, jobs: int) -> int:
        return self.plugin.params["cpus_per_task"] or joblib.cpu_count() // jobs

    def wait(self, submitit: Any, logs: Path, name: str) -> None:
        submitit.LocalJob(logs, name).wait()


KINDS = {"JoblibLauncher": Joblib, "SlurmLauncher": Slurm, "LocalLauncher": LocalSubmitit}


def launcher_of(config: DictConfig, context: HydraContext, worker: Worker) -> Launcher:
    """The launcher that `hydra/launcher=` has chosen."""
    plugin = Plugins.instance().instantiate_launcher(
        hydra_context=context, task_function=worker, config=config
    )
    return KINDS.get(type(plugin).__name__, Launcher)(plugin, config)
