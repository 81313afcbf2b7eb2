"""An experiment whose data set or evaluator is replaced, as by `data=recorded`.

An experiment's config leans on its own choices in two ways. It sets keys of theirs, such as
`evaluator.errors`, and its models read keys of theirs, such as `${data.trap}`. A replacement of
another class has neither. The settings that are not meant for it are dropped, and what the models
read is taken from the choice that was replaced.
"""

import re
from collections.abc import Sequence
from typing import Any

from omegaconf import MISSING, DictConfig, OmegaConf

from sptlab.training.overrides import key_of, literal

REPLACEABLE = ("data", "evaluator")
LINK = re.compile(r"\$\{((data|evaluator)\.(\w+)[\w.]*)\}")  # its path, group and first key


def fit_replaced_groups(
    config: DictConfig,
    overrides: Sequence[str],
    groups: Sequence[str],
    usual: DictConfig,
    bare: DictConfig,
) -> DictConfig:
    """`config`, in which the overrides have replaced these `groups` of the `usual` config.

    `bare` holds the replacements as their own files give them.
    """
    plain: Any = OmegaConf.to_container(config)
    for group in groups:
        own, theirs = plain[group], _unresolved(usual[group])
        if own.get("_target_") == theirs.get("_target_"):
            own |= {key: theirs[key] for key in own if own[key] == MISSING and key in theirs}
            continue
        read_by_others = {m[3] for m in LINK.finditer(str(plain)) if m[2] == group}
        typed = {key_of(o).split(".")[1] for o in overrides if key_of(o).startswith(f"{group}.")}
        for key in (own.keys() & theirs.keys()) - set(bare[group]) - (typed - read_by_others):
            OmegaConf.update(usual, f"{group}.{key}", own.pop(key), force_add=True)
        for part in own.values():  # one of several evaluators may be the experiment's own
            if isinstance(part, dict) and part.get("_target_") == theirs.get("_target_"):
                part |= {
                    k: v for k, v in _unresolved(usual[group]).items() if part.get(k) == MISSING
                }
        if own.get("batch_size", 0) is None:
            own["batch_size"] = theirs.get("batch_size")
    return OmegaConf.create(_with_links_served(plain, plain, usual, groups))


def _unresolved(node: DictConfig) -> Any:
    return OmegaConf.to_container(node)


def _with_links_served(node: Any, root: Any, usual: DictConfig, groups: Sequence[str]) -> Any:
    """The config, in which links to keys that the replacements lack hold the usual values."""
    if isinstance(node, dict):
        return {key: _with_links_served(v, root, usual, groups) for key, v in node.items()}
    link = LINK.fullmatch(node) if isinstance(node, str) else None
    if not link or link[2] not in groups or root[link[2]].get(link[3]) is not None:
        return node
    value = OmegaConf.select(usual, link[1])
    if OmegaConf.is_config(value):
        value = OmegaConf.to_container(value, resolve=True)
    return node if value is None else literal(value)
