"""`analyze` and `inspect`."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from sptlab import analysis
from sptlab.analysis import inspection
from sptlab.cli import usage, wants_help
from sptlab.cli.arguments import print_options, split
from sptlab.io import ReadOptions, read
from sptlab.report.tables import print_table

MOST_ALIKE = 10


def analyze(arguments: Sequence[str]) -> None:
    """`sptlab analyze`: apply a method to files, save the result and print its headline."""
    if wants_help(arguments[:1]):
        methods = [f"  {name:12} {analysis.settings_of(name).__doc__}" for name in analysis.METHODS]
        print(
            usage("analyze"),
            "",
            *methods,
            "\n`sptlab analyze METHOD --help` lists its options.",
            sep="\n",
        )
        return
    method, *rest = arguments
    settings = analysis.settings_of(method)
    if rest and wants_help(rest):
        print(usage("analyze").replace("METHOD", method), settings.__doc__, sep="\n\n")
        print_options(settings, ReadOptions)
        return
    paths, options = split(rest)
    result = analysis.analyze(method, *paths, **options)  # which saves it, given out=
    out = options.get("out")
    folder = result.save() if out is None else Path(out).expanduser()
    for title in list(result.overview)[:2]:
        print_table(result.overview[title], title)
    if (differences := result.tables.get("comparisons")) is not None and len(differences):
        shown = ["quantity", "a", "b", "mean_a", "mean_b", "p_value"]
        print_table(differences[shown], "Conditions")
    _print_notes(result.summary["notes"])
    print(f"Report: {folder / 'report.html'}")


def inspect(arguments: Sequence[str]) -> None:
    """`sptlab inspect`: print what was read, and what each method can use of it."""
    if wants_help(arguments):
        print(usage("inspect"))
        print_options(ReadOptions)
        return
    paths, options = split(arguments)
    tables, notes = inspection.inspect(read(paths, **options))
    for title, table in tables.items():
        print_table(table, title)
    _print_notes(notes)


def _print_notes(notes: Sequence[str]) -> None:
    """Of the notes that many files have in common, only the first few."""
    alike: Counter[str] = Counter()
    for note in notes:
        kind = re.sub(r"^.*?: |[\d.]+", "", note)  # less the file's name, and the numbers
        alike[kind] += 1
        if alike[kind] <= MOST_ALIKE:
            print(note)
    if more := sum(max(count - MOST_ALIKE, 0) for count in alike.values()):
        print(f"{more} more notes like these are not shown.")
