"""Methods applied to a user's tracks: Tracks in, Result out.

A method is a package. Its `settings` module holds `Settings`, and is quick to import; its
`analysis` module holds `run(survey, settings)`, which returns Findings.
"""

from collections.abc import Sequence
from contextlib import chdir
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from sptlab.analysis.again import Rerun, input_record, is_config
from sptlab.analysis.conditions import Conditions
from sptlab.analysis.result import Result
from sptlab.analysis.samples import SampleSheet
from sptlab.analysis.survey import CommonSettings, Survey
from sptlab.errors import SptlabError, unknown
from sptlab.io import ReadOptions, read
from sptlab.nn.device import using_device
from sptlab.report.folder import require_unused, run_folder
from sptlab.tracks import Tracks

_FOLDER = Path(__file__).parents[1] / "methods"
METHODS = tuple(module.name for module in iter_modules([str(_FOLDER)]) if module.ispkg)


def settings_of(method: str) -> type[CommonSettings]:
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    return import_module(f"sptlab.methods.{method}.settings").Settings


def analyze(method: str | Path, *sources: Any, **options: Any) -> Result:
    """Apply the method of this name, as `sptlab analyze` does.

    Parameters
    ----------
    method : str or Path
        Its name, such as `"msd"`. Or the `config.yaml` of a saved analysis, to run that again; any
        sources and options then take the place of its own.
    *sources : Any
        Tracks, or whatever `sptlab.read` takes.
    **options : Any
        Those of the method and those of reading. With `out`, the result is saved there too.
    """
    if not is_config(method):
        return _analyze(str(method), sources, options)
    again = Rerun.load(Path(method), sources, options)
    with chdir(again.directory):
        return _analyze(again.method, again.sources, again.options, again.files)


def _analyze(
    method: str, sources: Sequence[Any], options: dict[str, Any], expected: list[str] | None = None
) -> Result:
    """`expected` are the files that an earlier run of this analysis found."""
    from sptlab.analysis.compare import with_conditions  # Numba, which `inspect` does without

    kind = settings_of(method)
    for name in options.keys() - kind.model_fields.keys() - ReadOptions.model_fields.keys():
        raise unknown("option", name, [*kind.model_fields, *ReadOptions.model_fields])
    reading = {name: options.pop(name) for name in ReadOptions.model_fields if name in options}
    settings = kind.parse(options)
    if weights := getattr(settings, "weights", None):  # a sweep stands for its best job
        settings = settings.model_copy(update={"weights": run_folder(weights)})
    if settings.out:
        require_unused(settings.out)
    sources = [part for s in sources for part in (s if isinstance(s, list | tuple) else [s])]
    tracks = _tracks_of(sources, reading, settings.samples)
    conditions = Conditions.of(tracks, settings)

    module = "analysis"
    if tracks.times is not None:  # a method that takes uneven times has a module for them
        if not (_FOLDER / method / "uneven.py").exists() or settings.drift is True:
            tracks.require_even_times("drift=true" if settings.drift is True else method)
        module, settings = "uneven", settings.model_copy(update={"screen": False, "drift": False})
    survey = Survey(tracks, settings, conditions.movies)
    run = import_module(f"sptlab.methods.{method}.{module}").run
    with using_device(settings.device, len(tracks.frames)):
        findings = with_conditions(
            run(survey, settings),
            survey,
            conditions,
            lambda part: run(part, settings.for_one_movie()),
        )
    files = [source.name for source in tracks.sources]
    if expected is not None and (changed := sorted(set(files) ^ set(expected))):
        survey.notes.insert(0, f"The files are not those of the first run: see {changed[0]}.")
    config = {"method": method, "files": files} | input_record(sources)
    config |= ReadOptions.parse(reading).model_dump(mode="json", exclude_defaults=True)
    result = Result.of(survey, findings, config | settings.model_dump(mode="json", exclude={"out"}))
    if settings.out:
        result.save(settings.out)
    return result


def _tracks_of(parts: Sequence[Any], reading: dict[str, Any], samples: Path | None) -> Tracks:
    """Read the sources or, if they are Tracks already, join them. Each is then an origin."""
    if not parts or not all(isinstance(part, Tracks) for part in parts):
        return SampleSheet.load(samples).read(parts, reading) if samples else read(parts, **reading)
    if samples:
        SampleSheet.load(samples).require_no_options()
    for name in reading:
        raise SptlabError(f"{name}= applies to reading. Give it to sptlab.read.")
    if len(parts) == 1:
        return parts[0]
    origins = [part.sources[0].origin for part in parts]
    if len(set(origins)) < len(parts) or not all(origins):
        origins = [f"Tracks {number}" for number in range(1, len(parts) + 1)]
    return Tracks.concat(
        replace(part, sources=tuple(replace(source, origin=origin) for source in part.sources))
        for part, origin in zip(parts, origins, strict=True)
    )
