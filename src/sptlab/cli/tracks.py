"""`analyze` and `inspect`. Their paths and options never pass through Hydra's grammar."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sptlab import analyses
from sptlab.analyses import inspection
from sptlab.cli import usage, wants_help
from sptlab.errors import SptlabError
from sptlab.io import ReadOptions, read
from sptlab.options import Options
from sptlab.report.folder import require_unused
from sptlab.report.tables import print_table


def analyze(arguments: Sequence[str]) -> None:
    if wants_help(arguments[:1]):
        methods = [f"  {name:12} {analyses.settings_of(name).__doc__}" for name in analyses.METHODS]
        print(
            usage("analyze"),
            "",
            *methods,
            "\n`sptlab analyze METHOD --help` lists its options.",
            sep="\n",
        )
        return
    method, *rest = arguments
    settings = analyses.settings_of(method)
    if rest and wants_help(rest):
        print(usage("analyze").replace("METHOD", method), settings.__doc__, sep="\n\n")
        _print_options(settings, ReadOptions)
        return
    paths, options = _split(rest)
    out = options.pop("out", None)
    if out:
        require_unused(Path(out))
    result = analyses.analyze(method, *paths, **options)
    folder = result.save(out)
    for title in list(result.overview)[:2]:
        print_table(result.overview[title], title)
    print(*result.summary["notes"], f"Report: {folder / 'report.html'}", sep="\n")


def inspect(arguments: Sequence[str]) -> None:
    if wants_help(arguments):
        print(usage("inspect"))
        _print_options(ReadOptions)
        return
    paths, options = _split(arguments)
    tables, notes = inspection.inspect(read(paths, **options))
    for title, table in tables.items():
        print_table(table, title)
    print(*notes, sep="\n")


def _split(arguments: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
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
    if not paths:
        raise SptlabError("Name at least one file or folder of tracks.")
    return paths, options


def _print_options(*kinds: type[Options]) -> None:
    for kind in kinds:
        print()
        for name, field in kind.model_fields.items():
            plain = isinstance(field.default, int | float | str)
            default = str(field.default).lower() if plain else ""
            print(f"  {f'{name}={default}':22} {field.description}")
