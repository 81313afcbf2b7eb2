"""The run folder's account of itself: `run.json` and `config.yaml`."""

import json
import os
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
import yaml

from sptlab.errors import SptlabError
from sptlab.report.folder import write_json

FORMAT = 1
PACKAGES = ("sptlab", "torch", "pytorch-lightning", "hydra-core", "numpy", "numba")


@dataclass(frozen=True)
class Run:
    path: Path
    metrics: dict[str, float]


def read_record(folder: Path) -> dict[str, Any]:
    path = folder / "run.json"
    if not path.is_file():
        raise SptlabError(f"{folder} is not a run folder: it has no run.json.")
    try:
        record = json.loads(path.read_bytes())
        newer = record["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise SptlabError(f"{path} is damaged: {error}") from None
    if newer:
        raise SptlabError(f"{folder} was made by a newer sptlab. Upgrade to open it.")
    return record


def config_text(config: dict[str, Any]) -> str:
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True)


@contextmanager
def recording(folder: Path, config: dict[str, Any], **facts: Any) -> Iterator[None]:
    """Keep the status true however the run ends. Seconds add up over resumptions."""
    earlier = read_record(folder)["seconds"] if (folder / "run.json").exists() else 0
    gpus = [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]
    record = {
        "format": FORMAT,
        "status": "running",
        "seed": config["seed"],
        "seconds": earlier,
        "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
        "hardware": {"platform": platform.platform(), "cores": os.cpu_count(), "gpus": gpus},
    } | facts
    (folder / "config.yaml").write_text(config_text(config), encoding="utf-8")
    write_json(record, folder / "run.json")
    start = time.perf_counter()
    try:
        yield
        record["status"] = "finished"
    except Exception as error:
        record |= {"status": "failed", "error": str(error)}
        raise
    except (KeyboardInterrupt, SystemExit) as stop:  # Lightning would exit with 0 after SIGTERM
        record["status"] = "interrupted"
        raise KeyboardInterrupt(f"Go on with: sptlab train resume={folder}") from stop
    finally:
        record["seconds"] = round(earlier + time.perf_counter() - start, 2)
        write_json(record, folder / "run.json")
