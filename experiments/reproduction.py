"""From a paper's name to the folder of its figures."""

import json
import shutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import yaml

from sptlab.errors import SptlabError, unknown
from sptlab.io import ReadOptions
from sptlab.report.folder import new_folder, require_unused, write_json
from sptlab.report.page import write_page
from sptlab.report.tables import write_csv

from .cache import code_digest, digest, stamps
from .catalogue import Paper, find
from .settings import Settings
from .sheet import Sheet

if TYPE_CHECKING:
    from .lab import Lab

RECORD = "record.json"  # written last, so that it marks a finished figure
TINY = "scale=tiny only shows that the code runs. Its numbers mean nothing."
TABLES = {
    "results": ("Published against ours", ["figure", "quantity", "paper", "ours", "recipe"]),
    "skipped": ("Not reproduced", ["figure", "panels", "reason"]),
    "published": ("Where the published values stand", ["figure", "quantity", "value", "place"]),
    "runs": ("Runs", ["recipe", "steps", "seconds", "folder"]),
}


def reproduce(target: str, *paths: str | Path, **options: Any) -> Path:
    """Draw `PAPER` or `PAPER/FIGURE`, with the options of the command; returns the folder."""
    name, paper, figures = find(target)
    settings, reading, own = _parse(name, paper, bool(paths), options)
    files = [str(path) for path in paths]
    config = {"paper": name} | settings.model_dump(mode="json", exclude={"out", "cache"})
    config |= {"files": files} | reading | own
    public = sorted(settings.recordings.glob("*/*.*")) if settings.recordings else []
    named = [Path(str(value)).expanduser() for value in (reading | own).values()]  # a topology
    inputs = stamps([*files, *(path for path in [*public, *named] if path.is_file())])
    config["fingerprint"] = digest(config, inputs, code_digest())
    text = yaml.safe_dump(json.loads(json.dumps(config, default=str)), sort_keys=False)
    earlier = _earlier(settings.out, text)

    @cache
    def lab() -> "Lab":
        from .lab import Lab  # brings in torch, which finished figures do not need

        made = Lab(settings, files, reading, own)
        _ = made.tracks  # a mistake in the files shows before anything is trained
        return made

    kept = settings.cache / "figures" / f"{name}_{config['fingerprint']}"
    homes = {figure: kept / figure for figure in paper.figures if figure in [*figures, *earlier]}
    try:
        records = {figure: _record(paper, figure, home, lab) for figure, home in homes.items()}
    except KeyboardInterrupt:
        raise KeyboardInterrupt("The same command goes on from here.") from None
    out = settings.out if settings.out and earlier else new_folder(settings.out, name)
    (out / "config.yaml").write_text(text, encoding="utf-8")
    write_json({"figures": list(homes)}, out / "summary.json")
    for home in homes.values():
        ignore = shutil.ignore_patterns(RECORD)
        shutil.copytree(home, out / "figures", ignore=ignore, dirs_exist_ok=True)
    _report(out, paper, settings, records, text)
    return out


def _parse(
    name: str, paper: Paper, has_files: bool, options: dict[str, Any]
) -> tuple[Settings, dict[str, Any], dict[str, Any]]:
    """The common options, those of reading, and the paper's own."""
    if has_files and not paper.files:
        raise SptlabError(f"{name} takes no files of yours. Public ones go in recordings=DIR.")
    kinds: list[dict[str, Any]] = [Settings.model_fields, ReadOptions.model_fields, paper.options]
    known = [key for kind in kinds for key in kind]
    for key in options.keys() - known:
        raise unknown("option", key, known)
    common, reading, own = ({k: v for k, v in options.items() if k in kind} for kind in kinds)
    for key in () if has_files else reading:
        raise SptlabError(f"{key}= applies to your own files, and none is named.")
    return Settings.parse(common), reading, own


def _earlier(out: Path | None, config: str) -> list[str]:
    """The figures in `out`. It may hold only a reproduction from the same code and input."""
    if out is None:
        return []
    if (out / "summary.json").is_file() and (out / "config.yaml").is_file():  # noqa: SIM102
        if (out / "config.yaml").read_text("utf-8") == config:
            return json.loads((out / "summary.json").read_bytes())["figures"]
    require_unused(out)
    return []


def _record(paper: Paper, figure: str, home: Path, lab: Callable[[], "Lab"]) -> dict[str, Any]:
    """What a figure has to say; it is drawn first, unless it is finished."""
    if not (home / RECORD).exists():
        print(f"{figure}: {paper.figures[figure].caption}", flush=True)
        sheet, first = Sheet(figure, paper.figures[figure]), len(lab().used)
        getattr(import_module(f".{paper.package}.figures", __package__), figure)(lab(), sheet)
        runs = [
            {
                "recipe": run.recipe,
                "steps": run.config["trainer"]["max_steps"],
                "seconds": json.loads((run.path / "run.json").read_bytes())["seconds"],
                "folder": str(run.path),
            }
            for run in lab().used[first:]
        ]
        home.mkdir(parents=True, exist_ok=True)
        write_json(sheet.save(home) | {"runs": runs}, home / "partial")
        (home / "partial").replace(home / RECORD)
    published = paper.figures[figure].published.items()
    return json.loads((home / RECORD).read_bytes()) | {
        "published": [{"figure": figure, "quantity": q} | p.model_dump() for q, p in published]
    }


def _report(
    out: Path, paper: Paper, settings: Settings, records: dict[str, dict[str, Any]], config: str
) -> None:
    shown = {}
    for name, (title, columns) in TABLES.items():
        rows = [row for record in records.values() for row in record[name]]
        if name == "skipped" and len(records) == len(paper.figures):
            others = paper.not_reproduced.items()
            rows += [{"figure": figure, "panels": "all", "reason": why} for figure, why in others]
        shown[title] = pd.DataFrame(rows, columns=columns).drop_duplicates()
        write_csv(shown[title], out / f"{name}.csv")
    notes = [note for record in records.values() for note in record["notes"]]
    warnings = [TINY] * (settings.scale == "tiny")
    warnings += [warning for record in records.values() for warning in record["warnings"]]
    images = {out / "figures" / f"{name}.png": rec["caption"] for name, rec in records.items()}
    images = {path: caption for path, caption in images.items() if path.exists()}
    write_page(out, paper.title, warnings, shown, images, config, whole=True, remarks=notes)
