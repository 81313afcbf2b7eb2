"""Where a run's curves and results go: its own folder always, and W&B on request."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pytorch_lightning.loggers import Logger

from sptlab.options import Options

CURVES = "curves.csv"


class Monitor(Logger):
    """Appends to `curves.csv`, so that a resumed run keeps its earlier curve."""

    name, version = "sptlab", 0

    def __init__(self, folder: Path, wandb_run: Any = None) -> None:
        super().__init__()
        self.path, self.wandb_run = folder / CURVES, wandb_run

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        pass

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        values = {name: value for name, value in metrics.items() if name != "epoch"}
        done = (step or 0) + 1
        rows = pd.DataFrame({"step": done, "name": list(values), "value": list(values.values())})
        rows.to_csv(self.path, mode="a", header=not self.path.exists(), index=False)
        if self.wandb_run:
            self.wandb_run.log(values | {"step": done})

    def log_results(self, scores: Mapping[str, float], figures: Mapping[Path, str]) -> None:
        if self.wandb_run:
            import wandb

            images = {
                f"figures/{p.stem}": wandb.Image(str(p), caption=c) for p, c in figures.items()
            }
            self.wandb_run.log(images)
            self.wandb_run.summary.update(dict(scores))


class Local(Options):
    @contextmanager
    def open(self, folder: Path, config: dict[str, Any]) -> Iterator[Monitor]:
        yield Monitor(folder)


class Wandb(Options):
    """Sends the config, curves, scores and figures, and never tracks."""

    project: str
    entity: str | None
    mode: Literal["online", "offline", "disabled"] | None

    @contextmanager
    def open(self, folder: Path, config: dict[str, Any]) -> Iterator[Monitor]:
        import wandb

        mode: Any = self.mode or os.environ.get("WANDB_MODE", "online")
        if mode == "online" and not wandb.login(prompt=False, verify=False):
            mode = "offline"
        with wandb.init(
            project=self.project,
            entity=self.entity,
            mode=mode,
            dir=folder,
            name="/".join(folder.parts[-2:]) if folder.name.isdigit() else folder.name,
            config=config,
            # An error message can quote a user's file, so the console stays on this machine.
            settings=wandb.Settings(console="off", save_code=False, disable_git=True, quiet=True),
        ) as run:
            run.define_metric("*", step_metric="step")
            yield Monitor(folder, run)
