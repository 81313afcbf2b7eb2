"""Composing a run's config with Hydra, and building the objects that it describes."""

import inspect
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, InstantiationException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import InterpolationKeyError, MissingMandatoryValue, OmegaConfBaseException
from pydantic import ValidationError

from sptlab.components import with_permanent_names
from sptlab.errors import SptlabError, unknown
from sptlab.options import explain
from sptlab.training.overrides import for_hydra, key_of, literal, quoted, value_of
from sptlab.training.replacement import REPLACEABLE, fit_replaced_groups
from sptlab.user_dir import user_folder

CONF = Path(str(files("sptlab.conf").joinpath("config.yaml"))).parent
GROUPS = ("data", "model", "evaluator", "trainer", "logger", "callbacks")
CHOICES = ("experiment", "sweep", "pruner", *GROUPS, "debug")  # the folders of configs
KEYS = {*GROUPS, "baselines", "name", "seed", "out", "init"}  # at the top of a run's config
SWEEP_KEYS = ("rank_by", "pruner")  # a sweep's, and no part of a run

Config = dict[str, Any]


def options_of(group: str) -> list[str]:
    """The names of the packaged configs and the user's own in one group, such as `data`."""
    paths = [path for path in [*packaged_configs(), *own_configs()] if path.is_relative_to(group)]
    names = {path.relative_to(group).with_suffix("").as_posix() for path in paths}
    return sorted(names - {"several"})  # which only holds the choices of a list


def read_config(path: Path) -> Config:
    """The plain values of a YAML file, with its `_target_`s under their permanent names."""
    return with_permanent_names(yaml.safe_load(path.read_bytes()))


@cache
def packaged_configs() -> dict[Path, Path]:
    """sptlab's YAML files, by their place under `conf`."""
    return {path.relative_to(CONF): path for path in CONF.rglob("*.yaml")}


def own_configs() -> dict[Path, Path]:
    """The configs in the user's folder, by their place in it. Saved runs there do not count."""
    folder = user_folder() or CONF
    paths = [p for group in CHOICES for p in (folder / group).rglob("*.yaml")]
    return {path.relative_to(folder): path for path in paths if folder != CONF}


def with_own_folder(overrides: Sequence[str]) -> list[str]:
    """Let Hydra find the user's configs, and Python the modules that they name."""
    if not (folder := user_folder()):
        return list(overrides)
    for name in own_configs().keys() & packaged_configs().keys():
        raise SptlabError(f"{folder / name} has the name of one of sptlab's configs. Rename it.")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return [*overrides, f"hydra.searchpath=[{quoted(f'file://{folder}')}]"]


@contextmanager
def callers_hydra_aside() -> Iterator[None]:
    """Hydra serves one app at a time. That of a caller steps aside, and is put back afterwards."""
    theirs = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        yield
    finally:
        GlobalHydra.instance().clear()
        if theirs is not None:
            GlobalHydra.instance().initialize(theirs)


def compose(overrides: Sequence[str], name: str = "config", usual: Config | None = None) -> Config:
    """The resolved config that these overrides of the command line give.

    `name` and `usual` are for a saved run: its name in Hydra's store, and all of its config.
    """
    overrides = for_hydra(overrides)
    with (
        explained(overrides, name),
        callers_hydra_aside(),
        hydra.initialize_config_module("sptlab.conf"),
    ):
        return resolve(completed(hydra.compose(name, with_own_folder(overrides)), overrides, usual))


def completed(
    config: DictConfig, overrides: Sequence[str], usual: Config | None = None
) -> DictConfig:
    """A config that Hydra has just composed, made whole where the overrides replace the data set
    or the evaluator of the `usual` config, which by default is the experiment's."""
    if not (groups := [group for group in REPLACEABLE if value_of(group, overrides)]):
        return config

    def only(*keys: str) -> DictConfig:
        chosen = [item for item in overrides if key_of(item).split("@")[0] in keys]
        return hydra.compose("config", with_own_folder(chosen))

    before = OmegaConf.create(usual) if usual else only("experiment", "sweep", "debug")
    return fit_replaced_groups(config, overrides, groups, before, only(*groups))


def resolve(config: DictConfig) -> Config:
    """The plain values of a composed config, whose top-level keys are checked."""
    plain = with_permanent_names(
        OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    )
    plain = {key: value for key, value in plain.items() if key not in SWEEP_KEYS}
    for key in plain.keys() - KEYS:
        raise unknown("option", key, KEYS)
    if not isinstance(plain["seed"], int) or plain["seed"] < 0:
        raise SptlabError(f"seed={plain['seed']}: a seed is a whole number from 0 up.")
    return plain


@contextmanager
def explained(overrides: Sequence[str] = (), name: str = "config") -> Iterator[None]:
    """Turn Hydra's errors into ours: its advice to add a mistyped key with + hides the typo."""
    try:
        yield
    except MissingConfigException as error:
        raise _unknown_choice(error) from None
    except MissingMandatoryValue as error:
        raise SptlabError(f"{error.full_key}= is needed.") from None
    except InterpolationKeyError as error:
        source = re.sub(r".*?'(.*?)'.*", r"\1", str(error), flags=re.S)
        raise SptlabError(
            f"{error.full_key} is taken from {source}, which this {source.split('.')[0]} config "
            "does not have; choose one that has it, or an experiment= that goes with these parts."
        ) from None
    except (HydraException, OmegaConfBaseException) as error:
        if key := re.match(r"Could not override '([^']*)'\.", str(error)):
            raise _unknown_key(key[1], overrides, name) from None
        raise SptlabError(str(error).split("\nSee https")[0].strip()) from None


def _unknown_choice(error: MissingConfigException) -> SptlabError:
    path = error.missing_cfg_file or ""
    if re.search("hydra/.*/(optuna|joblib|submitit_(slurm|local))$", path):
        return SptlabError(
            "This needs the sweep extra. In sptlab's folder, run: pip install '.[sweep]'"
        )
    group, _, option = path.rpartition("/") if path.startswith("hydra/") else path.partition("/")
    known = options_of(group) or error.options
    return unknown(group, option, known) if known else SptlabError(str(error))


def _unknown_key(key: str, overrides: Sequence[str], name: str) -> SptlabError:
    """The nearest key is sought in the config that the overrides choose, not in all that exist."""

    def paths(node: Any, prefix: str) -> Iterator[str]:
        for part, value in node.items() if isinstance(node, dict) else ():
            if not str(part).startswith("_"):
                yield f"{prefix}{part}"
                yield from paths(value, f"{prefix}{part}.")

    groups = (*CHOICES, "hydra/launcher", "hydra/sweeper")
    chosen = [item.split(",")[0] for item in overrides if key_of(item).split("@")[0] in groups]
    known = {*KEYS, *groups}
    with (
        suppress(HydraException),
        callers_hydra_aside(),
        hydra.initialize_config_module("sptlab.conf"),
    ):
        config = hydra.compose(name, with_own_folder(chosen), key.startswith("hydra"))
        known.update(paths(OmegaConf.to_container(config), ""))
    if key in known:
        return SptlabError(f"{key} is not an option of every job of this sweep.")
    can_be_added = key.endswith("._target_") or key.startswith("model.scheduler.")
    if key.startswith("trainer."):
        from pytorch_lightning import Trainer

        can_be_added = key.removeprefix("trainer.") in inspect.signature(Trainer).parameters
    if can_be_added:
        return SptlabError(f"{key} is not in the config. Add it with +{key}=.")
    near = get_close_matches(key, known, n=1) or [k for k in known if "." not in k]
    return unknown("option", key, near)


def build(config: Config, name: str) -> Any:
    """Make the object that a resolved config describes. Its errors begin with `name`."""
    try:
        return hydra.utils.instantiate(
            literal(_with_deferred_optimizers(config)),  # or Hydra would interpolate it again
            _convert_="all",
            _execution_whitelist_=hydra.utils.UNSAFE_DISABLE_EXECUTION_CHECKS,
        )
    except ValidationError as error:
        *place, last = error.errors()[0]["loc"] or [""]
        if error.errors()[0]["type"] == "extra_forbidden":
            node: Any = config
            for part in place:
                node = node.get(part, node)
            known = [key for key in node if key not in (last, "_target_")] or ["none"]
            raise SptlabError(f"{name}: {unknown('option', str(last), known)}") from None
        raise SptlabError(f"{name}: {explain(error)}") from None
    except (InstantiationException, ValueError, TypeError, ImportError) as error:
        raise SptlabError(f"{name}: {str(error).splitlines()[0]}") from None


def _with_deferred_optimizers(node: Any) -> Any:
    """An estimator's `optimizer._target_` and `scheduler` as the functions that `Optimizer` takes.

    They can be called only once the network has been built.
    """
    if not isinstance(node, dict):
        return node
    node = {key: _with_deferred_optimizers(value) for key, value in node.items()}
    ours = str(node.get("_target_")).startswith("sptlab.components.")
    if not (ours and isinstance(settings := node.get("optimizer"), dict)):
        return node
    if "_target_" in settings:
        shared = ("lr", "weight_decay", "schedule", "warmup")
        algorithm = {key: settings.pop(key) for key in list(settings) if key not in shared}
        settings["algorithm"] = algorithm | {"_partial_": True}
    if scheduler := node.pop("scheduler", None):
        if "_target_" not in scheduler:
            raise SptlabError("a scheduler needs its class, as +model.scheduler._target_=")
        settings["scheduler"] = scheduler | {"_partial_": True}
    return node
