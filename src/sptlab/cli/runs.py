"""`train` and `evaluate`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from sptlab.cli import usage, wants_help
from sptlab.errors import SptlabError
from sptlab.report.folder import fresh_folder, require_unused
from sptlab.training.config import (
    GROUPS,
    explained,
    options_of,
    protect_paths,
    resolve,
    value_of,
    with_own_folder,
)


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
    out = value_of("out", arguments)
    if out and "${" in out:
        raise SptlabError("Hydra cannot write to a folder with ${ in its name. Give another out=.")
    others = [item for item in arguments if not item.startswith("out=")]
    with fresh_folder(out, name if name.isidentifier() else "sweep") as folder:
        try:
            _launch(with_own_folder(protect_paths([*others, f"out={folder}"])))
        except _Mistake as mistake:
            raise SptlabError(str(mistake)) from None


class _Mistake(BaseException):
    """Carries a lone run's error past Hydra, which would print the overrides above it."""


def _launch(arguments: list[str]) -> None:
    trusted = hydra.utils.UNSAFE_DISABLE_EXECUTION_CHECKS  # the config is the user's own
    main = hydra.main("pkg://sptlab.conf", "config", execution_whitelist=trusted)(_job)
    # Hydra reads the command line itself, and prints a traceback unless told to raise.
    argv = patch.object(sys, "argv", ["sptlab train", *arguments])
    with explained(), argv, patch.dict(os.environ, HYDRA_FULL_ERROR="1"):
        main()


def _job(config: DictConfig) -> None:
    from sptlab.training.run import execute

    folder = Path(HydraConfig.get().runtime.output_dir)
    try:
        require_unused(folder)
        with explained():
            plain = resolve(config)
        execute(plain, folder)
    except SptlabError as error:
        if HydraConfig.get().mode == RunMode.RUN:
            raise _Mistake(error) from None
        raise


def evaluate(arguments: Sequence[str]) -> None:
    if wants_help(arguments):
        print(usage("evaluate"), "For example: data=recorded data.path=tracks.csv", sep="\n")
        return
    if "=" in arguments[0] and not Path(arguments[0]).exists():
        raise SptlabError(f"The run folder comes first: {usage('evaluate')}")
    from sptlab.training import api

    api.evaluate(*arguments)
