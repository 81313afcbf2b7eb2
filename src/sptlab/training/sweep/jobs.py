"""A job of a sweep: a run folder, into which the sweep puts the config before anything starts."""

import json
import os
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig

from sptlab.errors import SptlabError
from sptlab.training.config import Config, read_config, with_own_folder
from sptlab.training.record import (
    TRACEBACK,
    read_record,
    recording,
    save_config,
    save_json,
    status_of,
)
from sptlab.training.run import execute
from sptlab.training.stopping import held, stoppable


@dataclass(frozen=True)
class Job:
    folder: Path
    overrides: tuple[str, ...]

    @property
    def status(self) -> str:
        return status_of(self.folder)

    @property
    def ended(self) -> bool:
        """Whether it has finished or failed since it was last prepared."""
        return self.status == "finished" or (self.folder / TRACEBACK).exists()

    @property
    def record(self) -> dict[str, Any]:
        return {"status": "waiting"} if self.status == "waiting" else read_record(self.folder)

    @property
    def metrics(self) -> dict[str, float | None]:
        path = self.folder / "metrics.json"
        return json.loads(path.read_bytes()) if self.status == "finished" else {}

    @property
    def config(self) -> Config:
        return read_config(self.folder / "config.yaml")

    def require_same(self, config: Config) -> None:
        """A config file may have changed since the job began. Its results would then mislead."""
        if self.status == "waiting":
            return
        saved = self.config
        changed = [
            key for key in ("data", "model", "evaluator", "seed") if saved[key] != config[key]
        ]
        if changed or saved["trainer"]["max_steps"] != config["trainer"]["max_steps"]:
            raise SptlabError(
                f"The {(changed or ['length'])[0]} of {self.folder} is no longer what the sweep's "
                "command gives. Restore the configs, or resume its jobs one by one."
            )

    def prepare(self, config: Config) -> None:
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
            with suppress(SptlabError), held(self.folder):
                if (record := self.record)["status"] == "running":
                    save_json(record | {"status": "interrupted"}, self.folder / "run.json")


def work(_: object) -> None:
    """What a launcher runs, here or on another machine. A requeued job resumes from its folder."""
    job = Job(Path(HydraConfig.get().runtime.output_dir), ())
    with_own_folder([])
    with held(job.folder, patience=-1):  # an earlier submission may still be at it
        if job.status == "finished":
            return
    try:
        with stoppable(insist=True):  # submitit would ignore SIGTERM, and train until it is killed
            execute(job.config, job.folder)
    except Exception as error:
        job.fail(error)
        print(f"Job {job.folder.name} failed: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        # Slurm requeues a preempted job only if it is still there when its grace time ends.
        while os.environ.get("SUBMITIT_EXECUTOR") == "slurm":
            time.sleep(60)
        raise
