"""`analyze` and `inspect`."""

from collections.abc import Sequence
from pathlib import Path

from sptlab import analysis
from sptlab.analysis import inspection
from sptlab.analysis.again import is_config
from sptlab.analysis.overview import ACCOUNT, HEADLINE
from sptlab.cli import usage, wants_help
from sptlab.cli.arguments import print_options, split
from sptlab.io import ReadOptions, read
from sptlab.report.notes import merged
from sptlab.report.page import MOST_ROWS
from sptlab.report.tables import print_table


def analyze(arguments: Sequence[str]) -> None:
    """`sptlab analyze`: apply a method to files, save the result and print its headline."""
    if wants_help(arguments[:1]):
        methods = [f"  {name:12} {analysis.settings_of(name).__doc__}" for name in analysis.METHODS]
        print(
            usage("analyze"),
            "",
            *methods,
            "\n`sptlab analyze METHOD --help` lists its options.",
            "`sptlab analyze FOLDER/config.yaml [PATH...] [key=value ...]` runs a saved one again.",
            sep="\n",
        )
        return
    method, *rest = arguments
    settings = None if is_config(method) else analysis.settings_of(method)
    if settings and rest and wants_help(rest):
        print(usage("analyze").replace("METHOD", method), settings.__doc__, sep="\n\n")
        print_options(settings, ReadOptions)
        return
    paths, options = split(rest, need_paths=not is_config(method))
    result = analysis.analyze(method, *paths, **options)  # which saves it, given out=
    out = options.get("out")
    folder = result.save() if out is None else Path(out).expanduser()
    print(result.finding, end="\n\n")
    for title, table in result.overview.items():
        if title in (HEADLINE, ACCOUNT) or ("mean_a" in table and len(table)):
            print_table(table, title)
    _print_notes(result.remarks)
    _print_notes([f"Warning: {warning}" for warning in result.warnings])
    print(f"Report: {folder / 'report.html'}")


def inspect(arguments: Sequence[str]) -> None:
    """`sptlab inspect`: print what was read, and what each method can use of it."""
    if wants_help(arguments):
        print(usage("inspect"))
        print_options(ReadOptions)
        return
    paths, options = split(arguments)
    tracks = read(paths, **options)
    tables, notes = inspection.inspect(tracks)
    for title, table in tables.items():
        print_table(table, title)
    _print_notes(merged(notes, [source.name for source in tracks.sources]))


def _print_notes(notes: Sequence[str]) -> None:
    for note in notes[:MOST_ROWS]:
        print(note)
    if len(notes) > MOST_ROWS:
        print(f"{len(notes) - MOST_ROWS} more notes are not shown.")
