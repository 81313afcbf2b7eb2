"""Training, resuming, evaluating and opening runs from Python."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from sptlab.errors import SptlabError
from sptlab.nn.base import Network
from sptlab.nn.device import DeviceName, own_random_state, using_device
from sptlab.options import Options
from sptlab.report.folder import fresh_folder, run_folder
from sptlab.simulate.batch import Domain
from sptlab.training.checkpoints import CHECKPOINT, read_checkpoint
from sptlab.training.config import Config, build, compose
from sptlab.training.overrides import key_of, value_of, without
from sptlab.training.record import MODEL, Run, read_record, resume_command
from sptlab.training.run import TrainedRun, execute
from sptlab.training.saved import compose_saved
from sptlab.training.task import Classes, build_estimator

# What only training needs of a saved config. Without it, it need not be trusted.
UNUSED_BY_EVALUATION: Config = {
    "logger": {"_target_": "sptlab.components.LocalLogger"},
    "callbacks": {},
    "init": None,
}


class EvaluateOptions(Options):
    """The options of `evaluate` that are no part of a config."""

    device: DeviceName = "auto"


def train(experiment: str, *overrides: str) -> Run:
    """Train and score an experiment.

    Parameters
    ----------
    experiment
        Its name, such as `"hurst"`, or a first override. `"resume=RUN"` goes on with a run, and
        `"init=RUN"` without an experiment fine-tunes that run under its own config.
    overrides
        As on the command line, such as `"seed=1"` or `"data=recorded"`.

    Returns
    -------
    Run
        Its folder `path`, its `metrics`, and its trained `model`.
    """
    arguments = [experiment if "=" in experiment else f"experiment={experiment}", *overrides]
    if folder := value_of("resume", arguments):
        return _resume(Path(folder).expanduser(), without("resume", arguments))
    _refuse(arguments, ["sweep"], "a sweep runs from the command line, with sptlab train -m")
    if inherits_config(arguments):
        source = _finished(str(value_of("init", arguments)))[0]
        config = compose_saved(source, arguments, **UNUSED_BY_EVALUATION, out=None)
    else:
        config = compose(arguments)
    with fresh_folder(config["out"], config["name"]) as out:
        return execute(config, out, fresh=True)


def inherits_config(arguments: Sequence[str]) -> bool:
    """Whether `init=` also brings the config, as no experiment or model is named beside it."""
    named = any(value_of(key, arguments) for key in ("experiment", "model", "sweep"))
    return value_of("init", arguments) not in (None, "null") and not named


def evaluate(run: Run | str | Path, *overrides: str, device: str = "auto") -> Run:
    """Score a finished run again, on other data or by another evaluator, in a new folder.

    Parameters
    ----------
    run
        A run or its folder. A sweep's folder stands for its best job.
    overrides
        Of `data`, `evaluator`, `logger`, `baselines` and `out`, as on the command line.
    device
        `auto`, `cpu`, `cuda`, `cuda:N` or `mps`. `auto` takes CUDA where there is one.
    """
    device = EvaluateOptions.parse({"device": value_of("device", overrides) or device}).device
    given = without("device", overrides)
    folder, record = _finished(run.path if isinstance(run, Run) else run)
    fixed = ("model", "experiment", "trainer", "callbacks", "init")
    _refuse(
        [o for o in given if "._target_=" not in o], fixed, "an evaluation uses the saved model"
    )
    trusted = [item for item in given if key_of(item).endswith("._target_")]
    saved = compose_saved(folder, trusted, **UNUSED_BY_EVALUATION)
    config = compose_saved(folder, given, **UNUSED_BY_EVALUATION)
    if "path" in config["data"] and "path" not in saved["data"]:  # it has seen none of the tracks
        shares = {"test_share": 1.0, "validation_share": 0.0}
        config["data"] |= {k: v for k, v in shares.items() if not value_of(f"data.{k}", given)}
    classes = record.get("classes") or _classes_of(saved, config)
    trained = TrainedRun(Path(record.get("weights", folder)), classes, device)
    out = config["out"] if value_of("out", given) else None
    with fresh_folder(out, f"evaluate-{Path(str(config['name'])).name}") as out_folder:
        return execute(config, out_folder, trained, fresh=True)


def load_run(folder: str | Path) -> Run:
    """The finished run in a folder, or the best job of the sweep in it."""
    path = _finished(folder)[0]
    metrics = json.loads((path / "metrics.json").read_bytes())
    return Run(path, {key: float("nan") if v is None else v for key, v in metrics.items()})


def load_module(folder: Path) -> torch.nn.Module | None:
    """A run's trained torch module, on the CPU and in eval mode."""
    with using_device("cpu"):
        network = getattr(_load_estimator(folder), "network", None)
    return None if network is None else getattr(network, "module", network).eval()


def load_user_network(kind: type[Network], folder: Path) -> tuple[Any, Domain]:
    """The user's own network of a run, for an analysis that usually reads with a `kind`."""
    estimator: Any = _load_estimator(folder)
    network = estimator.network
    offered = set(network.estimates or network.targets or ["hurst"])
    if not isinstance(network, kind) and not (kind.estimates and set(kind.estimates) <= offered):
        raise SptlabError(
            f"The network of {folder} gives {', '.join(sorted(offered))}, and cannot stand in for "
            f"a {kind.__name__}."
        )
    return network, estimator.seen


def _load_estimator(folder: Path) -> Any:
    folder, record = _finished(folder)
    config = compose_saved(folder, [], **UNUSED_BY_EVALUATION, data={}, evaluator={}, baselines={})
    with own_random_state():
        return build_estimator(config["model"], MODEL, 0, Path(record.get("weights", folder)))


def _finished(given: str | Path) -> tuple[Path, dict[str, Any]]:
    folder = run_folder(given)
    record = read_record(folder)
    if record["status"] != "finished":
        raise SptlabError(f"{folder} has not finished. Go on with: {resume_command(folder)}")
    return folder, record


def _classes_of(saved: Config, config: Config) -> Classes:
    """The classes of a run that did not record them, from the data that it was trained on."""
    if saved["data"] == config["data"]:
        return {}
    with own_random_state():
        learnt = getattr(build(saved["model"], MODEL), "targets", ())
    if "label" not in learnt:
        return {}
    try:
        data = build(saved["data"], "data")
        data = data.with_optional(["label"]) if "path" in saved["data"] else data
        names = data.truth["label"].classes
    except SptlabError as error:
        raise SptlabError(
            f"This run does not name its classes, so its training data must be read again: {error}"
        ) from None
    return {"label": list(names)} if names else {}


def _resume(folder: Path, overrides: Sequence[str]) -> Run:
    record = read_record(folder)
    fixed = ("data", "model", "experiment", "seed", "out", "baselines", "init")
    retyped = [item for item in overrides if not key_of(item).endswith("._target_")]
    _refuse(retyped, fixed, "a run resumes in its own folder, with its own data and model")
    if "weights" in record:
        raise SptlabError(f"{folder} is an evaluation, and has no training left to do.")
    config = compose_saved(folder, overrides)
    if record["status"] == "finished":
        done = read_checkpoint(folder / CHECKPOINT) if (folder / CHECKPOINT).exists() else None
        if done is None or done["global_step"] >= config["trainer"]["max_steps"]:
            longer = " To train it longer, raise trainer.max_steps=." if done else ""
            raise SptlabError(f"{folder} has no training left to do.{longer}")
    return execute(config, folder)


def _refuse(overrides: Sequence[str], groups: Sequence[str], reason: str) -> None:
    for override in overrides:
        if key_of(override).split(".")[0] in groups:
            raise SptlabError(f"{override} cannot be given here: {reason}.")
