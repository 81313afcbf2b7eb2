"""The config of a saved run, which may be a stranger's.

Its text is never interpolated, so it cannot read the environment. It can name only code that is
known to be harmless, and no place to write to or to connect to.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce
from pathlib import Path
from typing import Any

import torch
import yaml
from hydra.core.config_store import ConfigStore

from sptlab.components import LOCATIONS
from sptlab.errors import SptlabError
from sptlab.training.config import (
    GROUPS,
    KEYS,
    Config,
    compose,
    own_configs,
    packaged_configs,
    read_config,
)
from sptlab.training.overrides import key_of, literal, value_of
from sptlab.training.replacement import LINK

ADDED_KEYS: Config = {"callbacks": {}, "init": None}  # older runs lack them
# Lightning's classes that act only on the training itself, or inside the run's folder
HARMLESS_LIGHTNING = re.compile(
    r"pytorch_lightning\.(loggers\.(CSV|TensorBoard)Logger|callbacks\.(EarlyStopping|Timer"
    r"|ModelCheckpoint|LearningRateMonitor|(Rich)?ModelSummary|(Rich|TQDM)ProgressBar"
    r"|StochasticWeightAveraging|(EMA)?WeightAveraging|DeviceStatsMonitor))"
)


def compose_saved(folder: Path, overrides: Sequence[str], **replaced: Any) -> Config:
    """A run's config with overrides; `data=NAME` and its like replace that whole group.

    The keywords replace top-level keys before anything is checked.
    """
    try:
        saved = ADDED_KEYS | read_config(folder / "config.yaml") | replaced
        saved = {key: saved[key] for key in KEYS}
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise SptlabError(f"{folder / 'config.yaml'} is damaged: {error}") from None
    chosen = [group for group in GROUPS if value_of(group, overrides)]
    saved |= {group: {} for group in ("logger", "callbacks") if group in chosen}
    _require_harmless(saved, folder, overrides)
    saved = literal(saved)
    if any(key_of(item).split(".")[0] == "data" for item in overrides):
        saved = _relinked(saved, saved, False)
    kept = {key: value for key, value in saved.items() if key not in chosen}
    defaults = [*({group: "???"} for group in chosen), "_self_", {"debug": None}]
    ConfigStore.instance().store("saved", kept | {"defaults": defaults}, replace=True)
    return compose(overrides, "saved", usual=saved)


def harmless_argument(key: str, value: Any) -> bool:
    """Whether an argument of a Lightning callback or logger names no other folder or server."""
    if key in ("dirpath", "save_dir", "_args_"):
        return value is None
    return key in ("monitor", "_target_") or not re.search(r"[/\\~]|\.\.|^\w:", str(value))


def _require_harmless(config: Config, folder: Path, overrides: Sequence[str]) -> None:
    own = [node for path in own_configs().values() for _, node in _parts(read_config(path))]
    typed = {item.partition("=")[2] for item in overrides if key_of(item).endswith("._target_")}
    for place, node in _parts(config):
        target = str(node["_target_"])
        if target in typed or node in own or _is_ours_or_an_optimizer(target):
            continue
        if re.match(r"(pytorch_)?lightning\.", target):  # its arguments can name places
            if (
                place[0] in ("callbacks", "logger")
                and HARMLESS_LIGHTNING.fullmatch(target)
                and all(harmless_argument(str(key), value) for key, value in node.items())
            ):
                continue
        elif any(target == other["_target_"] for other in own):
            continue
        key = ".".join(place)
        raise SptlabError(
            f"{folder} names code that a saved run may not start: {target}. If you trust {key} in "
            f"its config.yaml, name that code in a config of your own, or give "
            f"{key}._target_={target} again."
        )


def _is_ours_or_an_optimizer(target: str) -> bool:
    module, _, name = target.rpartition(".")
    if module == "sptlab.components":
        return name in LOCATIONS
    homes = {"torch.optim": torch.optim, "torch.optim.lr_scheduler": torch.optim.lr_scheduler}
    found = getattr(homes[module], name, None) if module in homes else None
    kinds = torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler
    return isinstance(found, type) and issubclass(found, kinds)


def _walk(node: Any, place: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Every node of a config, with the keys that lead to it."""
    yield place, node
    children: Iterable[tuple[Any, Any]] = ()
    if isinstance(node, dict | list | tuple):
        children = node.items() if isinstance(node, dict) else enumerate(node)
    for key, child in children:
        yield from _walk(child, (*place, str(key)))


def _parts(config: Any) -> Iterator[tuple[tuple[str, ...], Config]]:
    """The nodes of a config that name code."""
    return ((p, node) for p, node in _walk(config) if isinstance(node, dict) and "_target_" in node)


def _links_in(paths: Iterable[Path]) -> dict[str, str]:
    """The keys that these configs take from the data set's, such as `trap` -> `data.trap`."""
    nodes = [pair for path in paths for pair in _walk(read_config(path))]
    links = ((place, LINK.fullmatch(node)) for place, node in nodes if isinstance(node, str))
    return {place[-1]: link[1] for place, link in links if link and link[2] == "data"}


@cache
def _packaged_links() -> dict[str, str]:
    return _links_in(packaged_configs().values())


def _relinked(node: Any, root: Config, unfitted: bool) -> Any:
    """The config, in which formulas and the evaluator follow the data set's keys again.

    A saved config holds only the values that its links had. What was fitted keeps those.
    """
    if not isinstance(node, dict):
        return node
    links = _packaged_links() | _links_in(own_configs().values()) if unfitted else {}
    result = {}
    for key, value in node.items():
        source = links.get(key, "").split(".")
        if key in links and value == reduce(_child, source, root):
            result[key] = f"${{{links[key]}}}"
        else:
            result[key] = _relinked(value, root, unfitted or key in ("function", "evaluator"))
    return result


def _child(node: Any, key: str) -> Any:
    return node.get(key, ...) if isinstance(node, dict) else ...
