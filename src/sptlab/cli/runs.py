"""`sptlab train` and `sptlab evaluate`."""

import re
from collections.abc import Sequence
from pathlib import Path
from textwrap import fill

from sptlab.cli import usage, wants_help
from sptlab.cli.launch import launch
from sptlab.errors import SptlabError
from sptlab.report.folder import SWEEP, fresh_folder
from sptlab.training.config import CHOICES, options_of
from sptlab.training.environment import under_wandb_agent
from sptlab.training.overrides import key_of, value_of, without

EXAMPLES = """Examples:
  sptlab train experiment=hurst data.steps=30 trainer.max_steps=8000
  sptlab train experiment=hurst trainer.devices=2 logger=wandb
  sptlab train -m experiment=hurst model.optimizer.lr=0.003,0.01 seed=0,1,2
  sptlab train -m sweep=hurst hydra.sweeper.n_trials=20 hydra/launcher=joblib
  sptlab train -m experiment=paper/hurst seed=0,1,2 hydra/launcher=submitit_slurm
  sptlab train experiment=hurst callbacks=early_stopping logger=[csv,tensorboard]
  sptlab train init=outputs/RUN data=recorded data.path=tracks.csv
  sptlab train resume=outputs/RUN_OR_SWEEP

`--cfg job` shows every key of a config, and `--hydra-help` Hydra's own flags."""
MODES = ("-m", "--multirun", "-r", "--run", "-c", "--cfg", "-i", "--info")  # Hydra takes one
HYDRA_FLAGS = r"--(cfg|info|package|config-(path|name|dir)|experimental-rerun)="


def train(arguments: Sequence[str]) -> None:
    if wants_help(arguments):
        lines = [f"  {group + '=':12} {', '.join(options_of(group))}" for group in CHOICES]
        lines = [fill(line, 100, subsequent_indent=" " * 15) for line in lines]
        print(usage("train"), "", *lines, "", EXAMPLES, sep="\n")
        return
    arguments = _as_overrides(arguments)
    if folder := value_of("resume", arguments):
        _resume(Path(folder).expanduser(), arguments)
        return
    if value_of("init", arguments) and not any(key_of(item) in MODES for item in arguments):
        from sptlab.training import api

        if api.inherits_config(arguments):
            api.train(*arguments)
            return
    name = Path(value_of("experiment", arguments) or value_of("sweep", arguments) or "run").name
    out = value_of("out", arguments)
    others = without("out", arguments)
    # Without -m, Hydra would ignore these, and train once where the command was typed.
    sweeping = any(value_of(key, others) for key in ("sweep", "hydra/sweeper", "hydra/launcher"))
    if sweeping and not any(key_of(item) in MODES for item in others):
        others.insert(0, "-m")
    if out and Path(out, SWEEP).expanduser().exists():
        raise SptlabError(f"{out} holds a sweep. Go on with resume={out}, or give another out=.")
    with fresh_folder(out, name if name.isidentifier() else "sweep") as new:
        launch(others, new)


def _as_overrides(arguments: Sequence[str]) -> list[str]:
    """`wandb agent` writes `--key=value` and `None`, and its trials need `logger=wandb`."""
    overrides = [
        re.sub(r"=None$", "=null", item[2:])
        if item.startswith("--") and "=" in item and not re.match(HYDRA_FLAGS, item)
        else item
        for item in arguments
    ]
    unwatched = under_wandb_agent() and not value_of("logger", overrides)
    return overrides + ["logger=wandb"] * unwatched


def _resume(folder: Path, arguments: Sequence[str]) -> None:
    from sptlab.training import api
    from sptlab.training.sweep.stored import resumed

    if not (folder / SWEEP).exists():
        api.train(*arguments)
        return
    stored = resumed(folder, without("resume", arguments))
    launch(stored.arguments, folder, stored)


def evaluate(arguments: Sequence[str]) -> None:
    if wants_help(arguments):
        print(
            usage("evaluate"),
            "For example: data=recorded data.path=tracks.csv evaluator=[mae,f1] device=cpu",
            sep="\n",
        )
        return
    if "=" in arguments[0] and not Path(arguments[0]).exists():
        raise SptlabError(f"The run folder comes first: {usage('evaluate')}")
    from sptlab.training import api

    api.evaluate(*arguments)
