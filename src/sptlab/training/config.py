"""Composing configs, reading saved ones safely, and building what they describe."""

import inspect
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, InstantiationException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from pydantic import ValidationError

from sptlab.components import with_permanent_names
from sptlab.errors import SptlabError, unknown
from sptlab.options import explain
from sptlab.user_dir import user_folder

CONF = Path(str(files("sptlab.conf").joinpath("config.yaml"))).parent
GROUPS = ("data", "model", "evaluator", "trainer", "logger")
CHOICES = ("experiment", "sweep", *GROUPS, "debug")  # the folders of configs
KEYS = {*GROUPS, "baselines", "name", "seed", "out"}
PATH_KEYS = ("out", "data.path")

Config = dict[str, Any]


def options_of(group: str) -> list[str]:
    paths = [path for path in [*_packaged(), *_own()] if path.is_relative_to(group)]
    return sorted(path.relative_to(group).with_suffix("").as_posix() for path in paths)


def read_config(path: Path) -> Config:
    """The plain values of a YAML file, with its `_target_`s under their permanent names."""
    return with_permanent_names(yaml.safe_load(path.read_bytes()))


def _literal(node: Any) -> Any:
    """The same values, in which OmegaConf will find no interpolation."""
    if isinstance(node, dict):
        return {key: _literal(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_literal(value) for value in node]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", node) if isinstance(node, str) else node


def _targets(node: Any) -> set[str]:
    """The classes and functions that a config names."""
    if isinstance(node, dict):
        own = {str(node["_target_"])} if "_target_" in node else set()
        return own | _targets(list(node.values()))
    return set().union(*map(_targets, node)) if isinstance(node, list) else set()


@cache
def _packaged() -> dict[Path, Path]:
    return {path.relative_to(CONF): path for path in CONF.rglob("*.yaml")}


@cache
def _packaged_targets() -> set[str]:
    return _named_in(_packaged().values())


def _named_in(paths: Iterable[Path]) -> set[str]:
    return _targets([read_config(path) for path in paths])


def _own() -> dict[Path, Path]:
    """The configs in the user's folder, by their place in it. Saved runs there do not count."""
    folder = user_folder() or CONF
    paths = [p for group in CHOICES for p in (folder / group).rglob("*.yaml")]
    return {path.relative_to(folder): path for path in paths if folder != CONF}


def with_own_folder(overrides: Sequence[str]) -> list[str]:
    """Let Hydra find the user's configs, and Python the modules that they name."""
    if not (folder := user_folder()):
        return list(overrides)
    for name in _own().keys() & _packaged().keys():
        raise SptlabError(f"{folder / name} has the name of one of sptlab's configs. Rename it.")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    location = QuotedString(_literal(f"file://{folder}"), Quote.single).with_quotes()
    return [*overrides, f"hydra.searchpath=[{location}]"]


def protect_paths(overrides: Sequence[str]) -> list[str]:
    """Quote the values that are paths, so that Hydra's grammar leaves them alone."""
    result = []
    for override in overrides:
        key, _, value = override.partition("=")
        is_list = value.startswith("[") and not Path(value).exists()
        quoted = value[:1] in "'\"" and value[:1] == value[-1:]
        if key in PATH_KEYS and not is_list and not quoted:
            override = f"{key}={QuotedString(_literal(value), Quote.single).with_quotes()}"
        result.append(override)
    return result


def value_of(key: str, overrides: Sequence[str]) -> str | None:
    values = [item.partition("=")[2] for item in overrides if item.partition("=")[0] == key]
    return values[-1] if values else None


def key_of(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


@contextmanager
def explained(overrides: Sequence[str] = (), name: str = "config") -> Iterator[None]:
    """Turn Hydra's errors into ours: its advice to add a mistyped key with + hides the typo."""
    try:
        yield
    except MissingConfigException as error:
        if re.search(
            "hydra/.*/(optuna|joblib|submitit_(slurm|local))$", error.missing_cfg_file or ""
        ):
            raise SptlabError(
                "This needs the sweep extra. In sptlab's folder, run: pip install '.[sweep]'"
            ) from None
        group, _, option = (error.missing_cfg_file or "").rpartition("/")
        if not group.startswith("hydra/"):
            group, _, option = (error.missing_cfg_file or "").partition("/")
        known = options_of(group) or error.options
        raise (unknown(group, option, known) if known else SptlabError(str(error))) from None
    except MissingMandatoryValue as error:
        raise SptlabError(f"{error.full_key}= is needed.") from None
    except (HydraException, OmegaConfBaseException) as error:
        if key := re.match(r"Could not override '([^']*)'\.", str(error)):
            raise _unknown_key(key[1], overrides, name) from None
        raise SptlabError(str(error).split("\nSee https")[0].strip()) from None


def _unknown_key(key: str, overrides: Sequence[str], name: str) -> SptlabError:
    """The nearest key is sought in the config that the overrides choose, not in all that exist."""

    def paths(node: Any, prefix: str) -> Iterator[str]:
        for part, value in node.items() if isinstance(node, dict) else ():
            if not str(part).startswith("_"):
                yield f"{prefix}{part}"
                yield from paths(value, f"{prefix}{part}.")

    groups = (*CHOICES, "hydra/launcher", "hydra/sweeper")
    chosen = [item.split(",")[0] for item in overrides if key_of(item) in groups]
    known = {*KEYS, *groups}
    with suppress(HydraException), hydra.initialize_config_module("sptlab.conf"):
        config = hydra.compose(name, with_own_folder(chosen), key.startswith("hydra"))
        known.update(paths(OmegaConf.to_container(config), ""))
    if key in known:
        return SptlabError(f"{key} is not an option of every job of this sweep.")
    if key.startswith("trainer."):
        from pytorch_lightning import Trainer

        if key.removeprefix("trainer.") in inspect.signature(Trainer).parameters:
            return SptlabError(f"{key} is not in the config. Add it with +{key}=.")
    near = get_close_matches(key, known, n=1) or [k for k in known if "." not in k]
    return unknown("option", key, near)


def resolve(config: DictConfig) -> Config:
    plain = with_permanent_names(
        OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    )
    plain.pop("rank_by", None)  # a sweep's, and no part of a run
    for key in plain.keys() - KEYS:
        raise unknown("option", key, KEYS)
    if not isinstance(plain["seed"], int) or plain["seed"] < 0:
        raise SptlabError(f"seed={plain['seed']}: a seed is a whole number from 0 up.")
    return plain


def compose(overrides: Sequence[str], name: str = "config") -> Config:
    with explained(overrides, name), hydra.initialize_config_module("sptlab.conf"):
        return resolve(hydra.compose(name, with_own_folder(protect_paths(overrides))))


def compose_saved(folder: Path, overrides: Sequence[str]) -> Config:
    """A run's config with overrides; `data=NAME` and its like replace that whole group.

    The run may be someone else's: its text is never interpolated, and it can name only the
    classes and functions that the packaged configs, or the user's own, name.
    """
    try:
        saved = read_config(folder / "config.yaml")
        saved = _literal({key: saved[key] for key in KEYS})
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise SptlabError(f"{folder / 'config.yaml'} is damaged: {error}") from None
    for target in _targets(saved) - _packaged_targets() - _named_in(_own().values()):
        raise SptlabError(f"{folder} names code that a saved run may not start: {target}.")
    replaced = [group for group in GROUPS if value_of(group, overrides)]
    kept = {key: value for key, value in saved.items() if key not in replaced}
    defaults = [*({group: "???"} for group in replaced), "_self_"]
    ConfigStore.instance().store("saved", kept | {"defaults": defaults}, replace=True)
    return compose(overrides, "saved")


def build(config: Config, name: str) -> Any:
    """Make the object that a resolved config describes."""
    try:
        return hydra.utils.instantiate(
            _literal(config),  # Hydra would interpolate the resolved text a second time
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
    except (InstantiationException, SptlabError, TypeError) as error:
        raise SptlabError(f"{name}: {error}") from None
