"""Names for what is kept, which change whenever what it was made from does."""

import hashlib
import json
import os
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

from sptlab.io.reader import expand

CODE = (".py", ".yaml", ".mplstyle", ".safetensors")


def digest(*values: Any) -> str:
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def stamps(paths: Iterable[str | os.PathLike[str]]) -> list[tuple[str, int, int]]:
    """The name, size and time of change of each file in these files, folders and globs."""
    files = [path.resolve() for item in paths for path in expand(item)[0]]
    return [(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]


def code_digest() -> str:
    """Of sptlab's source, configs and weights."""
    roots = [Path(import_module(f"sptlab{n}").__path__[0]) for n in ("", ".conf", ".experiments")]
    files = sorted({path for root in roots for path in root.rglob("*") if path.suffix in CODE})
    return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in files])
