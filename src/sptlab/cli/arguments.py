"""Paths and options that never pass through Hydra's grammar."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sptlab.errors import SptlabError
from sptlab.options import Options


def split(arguments: Sequence[str], need_paths: bool = True) -> tuple[list[str], dict[str, Any]]:
    """Paths and options. What exists on disk is a path, even if it looks like `T=300.csv`."""
    paths: list[str] = []
    options: dict[str, Any] = {}
    for argument in arguments:
        option = re.fullmatch(r"(\w+)(?:\.(\w+))?=(.*)", argument, re.DOTALL)
        if argument.startswith("--") and not Path(argument).exists():
            raise SptlabError(f"Options are written as name=value, not {argument}.")
        if not option or Path(argument).exists():
            paths.append(argument)
            continue
        name, part, value = option.groups()
        if part and isinstance(options.get(name, {}), dict):
            options.setdefault(name, {})[part] = value
        else:
            options[name] = None if value == "null" else value
    if need_paths and not paths and not options.get("samples"):
        raise SptlabError("Name at least one file or folder of tracks.")
    return paths, options


def print_options(*kinds: type[Options]) -> None:
    for kind in kinds:
        print()
        for name, field in kind.model_fields.items():
            plain = isinstance(field.default, int | float | str)
            default = str(field.default).lower() if plain else ""
            print(f"  {f'{name}={default}':22} {field.description}")
