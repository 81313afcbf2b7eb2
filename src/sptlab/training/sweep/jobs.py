"""A job of a sweep: a run folder, into which the sweep puts the config before anything starts."""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig

from sptlab.errors import SptlabError
from sptlab.evaluation.base import Objective
from sptlab.report.folder import folder_lock, write_json
from sptlab.training.checkpoints import sigterm_interrupts
from sptlab.training.config import Config, read_config, with_own_folder
from sptlab.training.record import (
    TRACEBACK,
    Pruned,
    read_record,
    recording,
    save_config,
    status_of,
)
from sptlab.training.run import execute

DONE = ("finished", "pruned")  # a job with such a status is never run again


@dataclass(frozen=True)
class Job:
    """One run of a sweep, and the overrides that make it."""

    folder: Path
    overrides: tuple[str, ...]

    @property
    def status(self) -> str:
        return status_of(self.folder)

    @property
    def ended(self) -> bool:
        """Whether it is done, or has failed since it was last prepared."""
        return self.status in DONE or (self.folder / TRACEBACK).exists()

    @property
    def record(self) -> dict[str, Any]:
        return {"status": "waiting"} if self.status == "waiting" else read_record(self.folder)

    @property
    def metrics(self) -> dict[str, float | None]:
        path = self.folder / "metrics.json"
        return json.loads(path.read_bytes()) if self.status == "finished" else {}

    @property
    def objective(self) -> Objective | None:
        """Its main validation score. Older runs leave the direction to the score's name."""
        stated = self.record.get("objective")
        return Objective(**stated) if stated else Objective.among(self.metrics)

    @property
    def config(self) -> Config:
        return read_config(self.folder / "config.yaml")

    def require_same(self, config: Config) -> None:
        """A config file may have changed since the job began. Its results would then mislead."""
        if self.status == "waiting":
            return
        saved = self.config
        parts = ("data", "model", "evaluator", "seed")
        changed = [key for key in parts if _differs(saved[key], config[key])]
        if changed or saved["trainer"]["max_steps"] != config["trainer"]["max_steps"]:
            raise SptlabError(
                f"The {(changed or ['length'])[0]} of {self.folder} is no longer what the sweep's "
                "command gives. Restore the configs, or resume its jobs one by one."
            )

    def prepare(self, config: Config) -> None:
        """Put its config into its folder, from which any process can then run it."""
        self.folder.mkdir(exist_ok=True)
        (self.folder / TRACEBACK).unlink(missing_ok=True)
        save_config(config, self.folder)

    def fail(self, error: Exception) -> None:
        """Record an error that the run itself could not: before it began, or its death."""
        if not self.ended:
            with suppress(type(error), SptlabError), recording(self.folder, self.config):
                raise error

    def settle(self) -> None:
        """A run that was killed still says that it is running."""
        if self.status == "running":
            with suppress(SptlabError), folder_lock(self.folder):
                if (record := self.record)["status"] == "running":
                    write_json(record | {"status": "interrupted"}, self.folder / "run.json")


def _differs(saved: Any, composed: Any) -> bool:
    """Keys that a newer sptlab has added, or now leaves open with None, make no difference."""
    if isinstance(saved, dict) and isinstance(composed, dict):
        return any(key not in composed or _differs(saved[key], composed[key]) for key in saved)
    return composed is not None and saved != composed


@dataclass
class Worker:
    """What a launcher calls for each job, here or on another machine.

    A job that is requeued resumes from its folder.
    """

    watchers: Callable[[Path, Config], list[Any]] | None = None  # gives a job further loggers

    def __call__(self, _: object) -> None:
        job = Job(Path(HydraConfig.get().runtime.output_dir), ())
        with_own_folder([])
        with folder_lock(job.folder, patience=-1):  # an earlier submission may still be at it
            if job.status in DONE:
                return
        try:
            with sigterm_interrupts(insist=True):  # submitit would ignore SIGTERM until the kill
                watchers = self.watchers(job.folder, job.config) if self.watchers else []
                execute(job.config, job.folder, watchers=watchers)
        except Pruned as reason:
            print(f"Job {job.folder.name} was {reason}.")
        except Exception as error:
            job.fail(error)
            print(f"Job {job.folder.name} failed: {error}", file=sys.stderr)
        except KeyboardInterrupt:
            # Slurm requeues a preempted job only if it is still there when its grace time ends.
            while os.environ.get("SUBMITIT_EXECUTOR") == "slurm":
                time.sleep(60)
            raise
