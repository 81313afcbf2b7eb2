"""Handing a command line to Hydra, for one run or a sweep."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext
from omegaconf import DictConfig

from sptlab.errors import SptlabError
from sptlab.report.folder import require_unused
from sptlab.training.config import (
    callers_hydra_aside,
    completed,
    explained,
    resolve,
    with_own_folder,
)
from sptlab.training.environment import environment
from sptlab.training.overrides import for_hydra, without


class _Mistake(BaseException):
    """Carries a lone run's error past Hydra, which would print the overrides above it."""


@dataclass(frozen=True)
class Command:
    """What was typed, and the stored sweep that it resumes, if any."""

    arguments: list[str]
    stored: Any


class SptlabSweeper(Sweeper):
    """The Hydra plugin that runs every sweep. `hydra/sweeper=` only chooses its settings."""

    def __init__(self, **settings: Any) -> None:
        pass  # `Sweep` reads them from the config

    def setup(self, *, hydra_context: HydraContext, task_function: Any, config: DictConfig) -> None:
        from sptlab.training.sweep.driver import Sweep
        from sptlab.training.sweep.stored import StoredSweep

        command: Command = task_function.command
        stored = command.stored or StoredSweep(
            arguments=without("hydra.sweep.dir", command.arguments)
        )
        self.driver = Sweep(config, hydra_context, stored, resuming=bool(command.stored))

    def sweep(self, arguments: list[str]) -> None:
        self.driver.run_to_the_end(arguments)


def launch(arguments: list[str], folder: Path, stored: Any = None) -> None:
    """Run the arguments of `sptlab train` in a folder. `stored` is a sweep that they resume."""
    if "${" in str(folder):
        raise SptlabError("Hydra cannot write to a folder with ${ in its name. Give another out=.")

    def task(config: DictConfig) -> None:
        _run_one(config)

    task.command = Command(arguments, stored)  # type: ignore[attr-defined]
    Plugins.instance().register(SptlabSweeper)
    trusted = hydra.utils.UNSAFE_DISABLE_EXECUTION_CHECKS  # the config is the user's own
    main = hydra.main("pkg://sptlab.conf", "config", execution_whitelist=trusted)(task)
    line = with_own_folder(for_hydra([*arguments, f"out={folder}"]))
    line.append(f"hydra.sweeper._target_={__name__}.{SptlabSweeper.__name__}")
    try:
        with (
            explained(line),
            callers_hydra_aside(),
            _command_line(["sptlab train", *line]),
            environment(HYDRA_FULL_ERROR="1"),  # raise errors, rather than print them and exit
        ):
            main()
    except _Mistake as mistake:
        if isinstance(mistake.__cause__, OSError):
            raise mistake.__cause__ from None
        raise SptlabError(str(mistake)) from None


@contextmanager
def _command_line(arguments: list[str]) -> Iterator[None]:
    """`hydra.main` reads its arguments from `sys.argv`."""
    before, sys.argv = sys.argv, arguments
    try:
        yield
    finally:
        sys.argv = before


def _run_one(config: DictConfig) -> None:
    from sptlab.training.run import execute

    settings = HydraConfig.get()
    folder = Path(settings.runtime.output_dir)
    try:
        require_unused(folder)
        with explained():
            plain = resolve(completed(config, list(settings.overrides.task)))
        execute(plain, folder, fresh=True)
    except (SptlabError, OSError) as error:
        raise _Mistake(error) from error
