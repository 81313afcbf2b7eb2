"""A run's folder and its account of itself: `run.json` and `config.yaml`."""

import json
import os
import platform
import re
import shlex
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from sptlab.errors import SptlabError
from sptlab.report.folder import SWEEP, config_text, folder_lock, write_json, write_text
from sptlab.training.checkpoints import sigterm_interrupts

FORMAT = 1
MODEL = "model"  # the name of a run's main estimator
TRACEBACK = "traceback.txt"
PACKAGES = ("sptlab", "torch", "pytorch-lightning", "hydra-core", "numpy", "numba")


@dataclass(frozen=True)
class Run:
    """A finished training or evaluation: its folder, and the scores of its `metrics.json`."""

    path: Path
    metrics: dict[str, float]

    @cached_property
    def model(self) -> torch.nn.Module | None:
        """The trained torch module, on the CPU and in eval mode; None if the model has none."""
        from sptlab.training.api import load_module  # which builds on this module

        return load_module(self.path)


class Pruned(SptlabError):
    """Ends a trial of a search whose validation scores lag behind those of the others."""


def estimator_folder(run: Path, name: str, is_baseline: bool = False) -> Path:
    """Where a run keeps the weights of its model or of a baseline."""
    if name == MODEL and not is_baseline:
        return run
    if name in (MODEL, "val") or not re.fullmatch(r"\w[\w. -]*", str(name)):
        raise SptlabError(f"A baseline cannot be called {name!r}. Give it another name.")
    return run / "baselines" / name


def read_record(folder: Path, name: str = "run.json") -> dict[str, Any]:
    """The content of a run's `run.json`, or of a sweep's `sweep.json`."""
    path = folder / name
    if not path.is_file():
        mend = " It is a sweep: name one of its jobs." if (folder / SWEEP).exists() else ""
        raise SptlabError(f"{folder} is not a run folder: it has no {name}.{mend}")
    try:
        record = json.loads(path.read_bytes())
        newer = record["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise SptlabError(f"{path} is damaged: {error}") from None
    if newer:
        raise SptlabError(f"{folder} was made by a newer sptlab. Upgrade to open it.")
    return record


def status_of(folder: Path) -> str:
    """waiting, running, finished, failed, interrupted or pruned."""
    return read_record(folder)["status"] if (folder / "run.json").exists() else "waiting"


def save_config(config: dict[str, Any], folder: Path) -> None:
    """Write a run's `config.yaml`."""
    write_text(config_text(config), folder / "config.yaml")


def resume_command(folder: Path, *arguments: str) -> str:
    """The command line that goes on with a run or a sweep."""
    return shlex.join(["sptlab", "train", f"resume={folder}", *arguments])


@contextmanager
def recording(
    folder: Path, config: dict[str, Any], fresh: bool = False, **facts: Any
) -> Iterator[dict[str, Any]]:
    """Hold the folder, and keep `run.json` true however the run ends.

    It gives the record, to which more can be added. A `fresh` run refuses a folder that another
    has taken meanwhile. Seconds add up over resumptions.
    """
    with sigterm_interrupts(), folder_lock(folder):
        begun = (folder / "run.json").exists()
        if fresh and begun:
            raise SptlabError(f"{folder} already exists and is not empty. Give another out=.")
        earlier = read_record(folder)["seconds"] if begun else 0
        record = {
            "format": FORMAT,
            "status": "running",
            "seed": config["seed"],
            "seconds": earlier,
            "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
            "hardware": _hardware(),
        } | facts
        (folder / TRACEBACK).unlink(missing_ok=True)
        start = time.perf_counter()
        try:
            save_config(config, folder)
            write_json(record, folder / "run.json")
            yield record
            record["status"] = "finished"
        except Pruned:
            record["status"] = "pruned"
            raise
        except Exception as error:
            record |= {"status": "failed", "error": str(error)}
            with suppress(OSError):  # a full disk must not hide the first error
                write_text(traceback.format_exc(), folder / TRACEBACK)
            raise
        except (KeyboardInterrupt, SystemExit) as stop:  # Lightning turns the one into the other
            record["status"] = "interrupted"
            raise KeyboardInterrupt(f"Go on with: {resume_command(folder)}") from stop
        finally:
            record["seconds"] = round(earlier + time.perf_counter() - start, 2)
            write_json(record, folder / "run.json")


def _hardware() -> dict[str, Any]:
    return {
        "platform": platform.platform(),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "gpus": [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())],
    }
