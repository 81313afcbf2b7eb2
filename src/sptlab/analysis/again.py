"""What a saved `config.yaml` says of the analysis that wrote it, so that it can be run again.

The config has the `paths` and the options as they were given, and the `directory` that relative
paths start from. `files` are the names of the files that were found there.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml

from sptlab.errors import SptlabError
from sptlab.options import listed

PATH_OPTIONS = ("out", "samples", "weights", "topology", "detector")


def is_config(name: str | os.PathLike[str]) -> bool:
    """Whether a config is given in place of a method's name."""
    return Path(name).suffix in (".yaml", ".yml")


def input_record(sources: Sequence[Any]) -> dict[str, Any]:
    """The entries of a config that lead to the input; none if that came from Python's memory."""
    if not all(isinstance(source, str | os.PathLike) for source in sources):
        return {}
    return {"directory": str(Path.cwd()), "paths": [os.fspath(source) for source in sources]}


@dataclass(frozen=True)
class Rerun:
    """The arguments of an analysis. `files` are those that it should find; None for new input."""

    method: str
    sources: Sequence[Any]
    options: dict[str, Any]
    directory: Path
    files: list[str] | None

    @classmethod
    def load(cls, path: Path, sources: Sequence[Any], changes: dict[str, Any]) -> Self:
        """Read a config. Any `sources` replace its paths, and `changes` its options."""
        try:
            options = dict(yaml.safe_load(path.expanduser().read_bytes()))
            method, files = options.pop("method"), options.pop("files", None)
            directory, paths = Path(options.pop("directory", ".")), options.pop("paths", None)
        except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError) as error:
            cause = "it names no method" if isinstance(error, KeyError) else error
            raise SptlabError(f"{path} is not the config of an analysis: {cause}.") from None
        if not sources and paths is None:
            raise SptlabError(
                f"{path} does not say where its tracks are. Name their files after it, with any "
                "options of reading."
            )
        if not directory.is_dir():
            if not sources:
                raise SptlabError(
                    f"The paths of {path} start from {directory}, which is not there. Correct "
                    "`directory` in it, or name the files after it."
                )
            directory = Path()
        options.pop("out", None)
        for name, value in changes.items():
            if name in PATH_OPTIONS and value is not None:
                several = name == "detector" and not (
                    isinstance(value, str) and Path(value).exists()
                )
                value = _from_here(listed(value) if several else value)
            both = isinstance(value, dict) and isinstance(options.get(name), dict)
            options[name] = options[name] | value if both else value
        if sources:
            return cls(method, _from_here(sources), options, directory, None)
        return cls(method, [paths] if isinstance(paths, str) else paths, options, directory, files)


def _from_here(given: Any) -> Any:
    """Make paths absolute, as the analysis runs in another directory."""
    if isinstance(given, list | tuple):
        return [_from_here(item) for item in given]
    is_path = isinstance(given, str | os.PathLike)
    return str(Path(given).expanduser().absolute()) if is_path else given
