"""`train` and `evaluate`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from sptlab.cli import usage, wants_help
from sptlab.errors import SptlabError
from sptlab.report.folder import fresh_folder, require_unused
from sptlab.training.config import GROUPS, explained, options_of, protect_paths, resolve, value_of


def train(arguments: Sequence[str]) -> None:
    if wants_help(arguments):
        groups = [
            f"  {g + '=':12} {', '.join(options_of(g))}" for g in ("experiment", *GROUPS, "debug")
        ]
        print(usage("train"), "sptlab train resume=RUN", "", *groups, sep="\n")
        print("\n`--cfg job` shows every key of a config, and `--hydra-help` Hydra's own flags.")
        return
    if value_of("resume", arguments):
        from sptlab.training import api

        api.train(*arguments)
        return
    name = Path(value_of("experiment", arguments) or "run").name
    with fresh_folder(value_of("out", arguments), name if name.isidentifier() else "sweep") as out:
        argv = ["sptlab train", *protect_paths([*arguments, f"out={out}"])]
        # Hydra reads the command line itself, and prints a traceback unless told to raise.
        with (
            explained(),
            patch.object(sys, "argv", argv),
            patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
        ):
            hydra.main(
                "pkg://sptlab.conf",
                "config",
                execution_whitelist=hydra.utils.UNSAFE_DISABLE_EXECUTION_CHECKS,  # their own config
            )(_job)()


def _job(config: DictConfig) -> None:
    from sptlab.training.run import execute

    folder = Path(HydraConfig.get().runtime.output_dir)
    require_unused(folder)
    execute(resolve(config), folder)


def evaluate(arguments: Sequence[str]) -> None:
    if wants_help(arguments):
        print(usage("evaluate"), "For example: data=recorded data.path=tracks.csv", sep="\n")
        return
    if "=" in arguments[0] and not Path(arguments[0]).exists():
        raise SptlabError(f"The run folder comes first: {usage('evaluate')}")
    from sptlab.training import api

    api.evaluate(*arguments)
