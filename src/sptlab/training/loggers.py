"""Where a run's curves and results go: its own folder, W&B, and any of Lightning's loggers."""

import inspect
import os
import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import PositiveFloat
from pytorch_lightning.loggers import Logger

from sptlab.errors import SptlabError
from sptlab.options import Options
from sptlab.report.folder import SWEEP
from sptlab.training.config import Config, build
from sptlab.training.environment import environment, under_wandb_agent
from sptlab.training.record import read_record

CURVES = "curves.csv"
MODEL_FILES = ("*.safetensors", "states.json", "config.yaml")


class StepLogger(Logger):
    """The base of sptlab's loggers, which count steps from 1 and know no epochs."""

    name, version = "sptlab", 0

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        pass

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        values = {name: value for name, value in metrics.items() if name != "epoch"}
        if values:
            self.log_step(values, (step or 0) + 1)

    def log_step(self, values: dict[str, float], step: int) -> None:
        raise NotImplementedError


class CurveLogger(StepLogger):
    """Appends to a run's `curves.csv`, so that a resumed run keeps its earlier curve."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder

    @property
    def save_dir(self) -> str:
        return str(self.folder)

    def log_step(self, values: dict[str, float], step: int) -> None:
        rows = pd.DataFrame({"step": step, "name": list(values), "value": list(values.values())})
        path = self.folder / CURVES
        rows.to_csv(path, mode="a", header=not path.exists(), index=False)


class LocalLogger(Options):
    """`logger=local`: nothing beside the run's own `curves.csv`."""


class WandbLogger(Options):
    """`logger=wandb`: sends the config, curves, scores and figures, and never tracks.

    It cannot fail a run, and it leaves alone a W&B run that the caller has open.
    """

    project: str
    entity: str | None
    mode: Literal["online", "offline", "disabled"] | None
    # Saved configs may lack the rest.
    group: str | None = None
    tags: tuple[str, ...] = ()
    log_model: bool = False
    timeout: PositiveFloat = 30

    @contextmanager
    def open(self, folder: Path, config: Config) -> Iterator["WandbRun | None"]:
        """The W&B run of a run folder; None if W&B cannot even log offline."""
        import wandb

        if under_wandb_agent() and wandb.run:  # the function that the agent calls has begun it
            yield WandbRun(folder, wandb.run, self.log_model)
            return
        run, code = self._start(folder, config), 1
        try:
            yield run and WandbRun(folder, run, self.log_model)
            code = 0
        finally:
            with _harmless("finish"):
                if run:
                    run.finish(code)

    def _start(self, folder: Path, config: Config) -> Any:
        import wandb

        place = folder.absolute()
        sweep = place.parent.name if (place.parent / SWEEP).exists() else None
        earlier = [
            path.stem.removeprefix("run-") for path in place.glob("wandb/*run-*/run-*.wandb")
        ]
        arguments: dict[str, Any] = {
            "dir": place,
            "name": f"{sweep}/{place.name}" if sweep else place.name,
            "group": self.group or sweep,
            "job_type": "evaluate" if "weights" in read_record(folder) else "train",
            "tags": [str(config["name"])[:64], *self.tags],
            "config": flat(config),
            "reinit": "create_new",
        }
        if not under_wandb_agent():  # which names the run and its project itself
            arguments |= {"project": self.project, "entity": self.entity}
            arguments["id"] = min(earlier, default=secrets.token_hex(6))
            arguments["resume"] = "allow" if earlier else None
        # An error message can quote a user's file, so the console stays on this machine.
        private: Any = {"console": "off", "save_code": False, "disable_git": True, "quiet": True}
        modes: Any = [self.mode or os.environ.get("WANDB_MODE", "online"), "offline"]
        for mode in modes:
            with _harmless(f"start {mode}"):
                if mode == "online" and not wandb.login(prompt=False, verify=False):
                    continue
                waits: Any = {"init_timeout": self.timeout, "finish_timeout": 4 * self.timeout}
                settings = wandb.Settings(**private, **waits)
                run = wandb.init(**arguments, mode=mode, settings=settings)
                run.define_metric("*", step_metric="step")
                if sweep and mode != "disabled":
                    _link(Path(run.dir).parent, place.parent / "wandb")
                return run
            with _harmless("let go"):  # a failed start keeps hold of the run's id
                if wandb.run is None:
                    wandb.teardown()
                else:  # a teardown would end the caller's run
                    arguments |= {"id": secrets.token_hex(6), "resume": None}
        return None


class WandbRun(StepLogger):
    """An open W&B run. The main score is also called `score`, so one panel serves all models."""

    def __init__(self, folder: Path, run: Any, log_model: bool) -> None:
        super().__init__()
        self.folder, self.run, self.log_model = folder, run, log_model

    def log_step(self, values: dict[str, float], step: int) -> None:
        with _harmless("log a step"):
            self.run.log(values | {"step": step})

    def log_results(
        self, metrics: dict[str, float], name: str, table: pd.DataFrame, figures: Mapping[Path, str]
    ) -> None:
        """Send the final scores, of which `name` is the main one, and the report's content."""
        import wandb

        main = {f"{p}score": metrics[p + name] for p in ("", "val/") if p + name in metrics}
        with _harmless("log the results"):
            self.run.summary.update(metrics | main | {"score_name": name})
            images = {
                f"figures/{p.stem}": wandb.Image(str(p), caption=c) for p, c in figures.items()
            }
            self.run.log(images)
        # Tables and artifacts wait here for a later sync, not in the home folder of some node.
        staging = environment(WANDB_DATA_DIR=str(self.folder.absolute() / "wandb"))
        with _harmless("log its artifacts"), staging:
            self.run.log({"tables/scores": wandb.Table(dataframe=table)})
            if self.log_model:
                model = wandb.Artifact(f"model-{self.run.id}", "model", metadata=metrics)
                for path in (p for pattern in MODEL_FILES for p in self.folder.glob(pattern)):
                    model.add_file(str(path.absolute()), skip_cache=True)
                self.run.log_artifact(model)


def build_loggers(node: Config, folder: Path) -> list[Any]:
    """The loggers of a `logger` config, which is one logger or several by name.

    One of Lightning's that has no `save_dir` writes into the run's folder.
    """
    named = {"logger": node} if "_target_" in node else {f"logger.{k}": v for k, v in node.items()}
    loggers = []
    for name, each in named.items():
        if each is None:
            continue
        if not (isinstance(each, dict) and "_target_" in each):
            raise SptlabError(f"{name} is not a logger: it has no _target_.")
        kind = build({"_target_": each["_target_"], "_partial_": True}, name)
        if "save_dir" in inspect.signature(kind).parameters and not each.get("save_dir"):
            each = each | {"save_dir": str(folder)}
        if kind.func.__name__ == "TensorBoardLogger":
            _require_tensorboard()
        loggers.append(build(each, name))
        if not isinstance(loggers[-1], Logger | LocalLogger | WandbLogger):
            raise SptlabError(f"{name}._target_ must name a pytorch_lightning logger.")
    return loggers


def _require_tensorboard() -> None:
    if not any(map(find_spec, ("tensorboard", "tensorboardX"))):
        raise SptlabError(
            "This needs TensorBoard. In sptlab's folder, run: pip install '.[tensorboard]'"
        )


@contextmanager
def opened(loggers: list[Any], folder: Path, config: Config) -> Iterator[list[Logger]]:
    """The run's Lightning loggers, of which the first writes `curves.csv`."""
    with ExitStack() as stack:
        result: list[Logger] = [CurveLogger(folder)]
        for logger in loggers:
            if isinstance(logger, Logger):
                logger.log_hyperparams(flat(config))
                result.append(logger)
            elif isinstance(logger, WandbLogger):
                result += filter(None, [stack.enter_context(logger.open(folder, config))])
        yield result


def log_results(
    loggers: list[Logger],
    metrics: dict[str, float],
    main: str,
    table: pd.DataFrame,
    figures: Mapping[Path, str],
    step: int,
) -> None:
    """Give every logger the final scores. Lightning's get those of the test set as `test/...`."""
    for logger in loggers:
        if isinstance(logger, WandbRun):
            logger.log_results(metrics, main, table, figures)
        elif not isinstance(logger, StepLogger):
            tested = {f"test/{k}": v for k, v in metrics.items() if not k.startswith("val/")}
            logger.log_metrics(tested, step)
            logger.finalize("success")


def flat(config: Config) -> dict[str, Any]:
    """A config under the names of the command line, such as `model.optimizer.lr`."""
    return pd.json_normalize(config).to_dict("records")[0]


def _link(run: Path, folder: Path) -> None:
    """W&B's dashboard and its sync take one folder of runs. Windows may allow no link."""
    with suppress(OSError):
        folder.mkdir(exist_ok=True)
        (folder / run.name).symlink_to(os.path.relpath(run, folder), target_is_directory=True)


@contextmanager
def _harmless(action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        print(f"W&B could not {action}, and the run goes on: {error}", file=sys.stderr)
