"""`sptlab reproduce`: redraw the figures of a paper."""

from collections.abc import Sequence

import pandas as pd

from sptlab.cli import usage, wants_help
from sptlab.cli.arguments import print_options, split
from sptlab.errors import SptlabError
from sptlab.experiments import catalogue, reproduction
from sptlab.experiments.settings import Settings
from sptlab.report.tables import print_table


def reproduce(arguments: Sequence[str]) -> None:
    if wants_help(arguments):
        _list([argument for argument in arguments[:1] if not argument.startswith("-")])
        return
    if "=" in arguments[0]:
        raise SptlabError(f"The paper comes first: {usage('reproduce')}")
    paths, options = split(arguments)
    folder = reproduction.reproduce(*paths, **options)
    for name in ("results", "skipped"):
        if len(table := pd.read_csv(folder / f"{name}.csv")):
            print_table(table, reproduction.TABLES[name][0])
    if options.get("scale") == "tiny":
        print(reproduction.TINY)
    print(f"Report: {folder / 'report.html'}")


def _list(targets: Sequence[str]) -> None:
    print(usage("reproduce"))
    for name, paper, figures in map(catalogue.find, targets or catalogue.papers()):
        print(f"\n{name}: {paper.title}")
        lines = {f"{name}/{figure}": paper.figures[figure].caption for figure in figures}
        lines |= {figure: f"Not reproduced. {why}" for figure, why in paper.not_reproduced.items()}
        if paper.files:
            lines["PATH..."] = f"{paper.files}; read as by `sptlab inspect`"
        lines |= {f"{option}=": text for option, text in paper.options.items()}
        print(*(f"  {left:26} {text}" for left, text in lines.items()), sep="\n")
    print_options(Settings)
