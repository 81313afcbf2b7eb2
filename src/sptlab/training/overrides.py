"""Overrides such as `data.steps=30`: reading them, and preparing them for Hydra's grammar."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

PATH_KEYS = ("out", "init", "data.path")
LISTABLE = ("evaluator", "logger")  # groups that take a list of choices, as in `logger=[a,b]`


def key_of(override: str) -> str:
    """The key of `key=value`, without Hydra's + or ~ before it."""
    return override.lstrip("+~").partition("=")[0]


def value_of(key: str, overrides: Sequence[str]) -> str | None:
    """The last value that the overrides give to a key, as it was typed."""
    values = [item.partition("=")[2] for item in overrides if item.partition("=")[0] == key]
    return values[-1] if values else None


def without(key: str, overrides: Sequence[str]) -> list[str]:
    """The overrides but for those of one key."""
    return [item for item in overrides if key_of(item) != key]


def literal(node: Any) -> Any:
    """The same values, escaped so that OmegaConf finds no interpolation in them."""
    if isinstance(node, dict):
        return {key: literal(value) for key, value in node.items()}
    if isinstance(node, list):
        return [literal(value) for value in node]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", node) if isinstance(node, str) else node


def quoted(text: str) -> str:
    """Text as a value that Hydra's grammar leaves alone."""
    return QuotedString(literal(text), Quote.single).with_quotes()


def for_hydra(overrides: Sequence[str]) -> list[str]:
    """The overrides with their paths quoted, and with lists of evaluators or loggers spelt out.

    Hydra would merge the choices of `logger=[a,b]` into one. They go to `logger.a` and `logger.b`.
    """
    result = []
    for override in overrides:
        key, _, value = override.partition("=")
        is_list = value.startswith("[") and not Path(value).exists()
        is_quoted = value[:1] in "'\"" and value[:1] == value[-1:]
        if key in LISTABLE and re.fullmatch(r"\[[\w, ]+\]", value):
            names = dict.fromkeys(re.findall(r"\w+", value))
            result += [f"{key}=several", *(f"+{key}@{key}.{name}={name}" for name in names)]
        elif key in PATH_KEYS and not is_list and not is_quoted and override != "init=null":
            result.append(f"{key}={quoted(value)}")
        else:
            result.append(override)
    return result
