"""Topologies: each atom's id and, as far as the file states them, its type, mass and molecule."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.files import needs, open_text, parsing, suffix
from sptlab.io.md.snapshots import Columns
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.table import naming

# The LAMMPS atom styles whose lines begin with id, molecule and type. The others have id and type.
MOLECULAR_STYLES = ("angle", "bond", "full", "line", "molecular", "tri")


def read_topology(path: Path) -> Columns:
    """Return the atoms of a LAMMPS data file, or of any topology that MDAnalysis reads."""
    with naming(f"topology={path}"):
        with parsing("a topology"), open_text(path, errors="replace") as lines:
            head = [line.partition("#")[0].split() for line in lines.read(2**14).splitlines()]
        if any(words[1:] == ["atom", "types"] for words in head):
            with parsing("a LAMMPS data file"):
                return _lammps_data(path)
        return mdanalysis_atoms(path)


def described(count: int, own: Columns, options: ReadOptions) -> Columns:
    """Return the columns of `count` atoms in file order: their `own`, and those of `topology=`."""
    atoms = (read_topology(Path(options.topology)) if options.topology else {}) | own
    for values in atoms.values():
        if len(values) != count:
            raise SptlabError(
                f"it has {count} atoms and the topology has {len(values)}. "
                "Give the topology of these atoms."
            )
    if "id" not in atoms or len(np.unique(atoms["id"])) < count:  # ids wrap at 99999
        atoms["id"] = np.arange(count) + 1
    return atoms


@contextmanager
def mdanalysis(kind: str) -> Iterator[Any]:
    """Give the library MDAnalysis, and turn its errors into one message."""
    with warnings.catch_warnings(action="ignore"):  # about what it would guess, which is not used
        library = needs("MDAnalysis", kind, extra="md")
        with parsing(kind):
            yield library


def mdanalysis_atoms(path: Path) -> Columns:
    """Return the atoms of a topology, without the types and masses that MDAnalysis would guess."""
    with mdanalysis(f"a {suffix(path)} topology") as library:
        atoms = library.Universe(str(path), to_guess=()).atoms
        names = {"id": "ids", "type": "types", "element": "elements", "name": "names"}
        columns = {
            key: getattr(atoms, name)
            for key, name in (names | {"mass": "masses"}).items()
            if hasattr(atoms, name) and np.any(getattr(atoms, name) != "")
        }
        if hasattr(atoms, "molnums"):
            columns["mol"] = atoms.molnums + 1
        elif suffix(path) != ".xyz":
            distinct = len(np.unique(atoms.resids)) == atoms.n_residues and 0 not in atoms.resids
            columns["mol"] = atoms.resids if distinct else atoms.resindices + 1
    return {"id": np.arange(len(atoms)) + 1} | columns


def _lammps_data(path: Path) -> Columns:
    sections: dict[str, list[list[str]]] = {"Atoms": [], "Masses": [], "Atom Type Labels": []}
    section, style = "", ""
    with open_text(path, errors="replace") as lines:
        next(lines)  # the title
        for line in lines:
            text, _, comment = line.partition("#")
            words = text.split()
            if words and not any(word[0] in "+-.0123456789" for word in words):
                section = " ".join(words)
                style = "".join(comment.split()[:1]) if section == "Atoms" else style
            elif words and section in sections:
                sections[section].append(words)
    if not sections["Atoms"]:
        raise SptlabError("it has no section Atoms. Give the data file of this run.")
    table = pd.DataFrame(sections["Atoms"])
    table = table.iloc[np.argsort(table[0].to_numpy(np.int64))]
    has_molecules = style in MOLECULAR_STYLES if style else _has_molecules(table)
    columns = {"id": table[0].to_numpy(np.int64)}
    columns |= {"mol": table[1].to_numpy(np.int64)} if has_molecules else {}

    numbers = {label: number for number, label in sections["Atom Type Labels"]}
    types = table[2 if has_molecules else 1].replace(numbers)
    columns["type"] = types.to_numpy(np.int64 if types.str.isdecimal().all() else object)
    if numbers:
        columns["typelabel"] = types.replace({n: label for label, n in numbers.items()}).to_numpy()
    if masses := {numbers.get(kind, kind): float(mass) for kind, mass, *_ in sections["Masses"]}:
        columns["mass"] = types.map(masses).to_numpy(np.float64)
    return columns


def _has_molecules(table: pd.DataFrame) -> bool:
    """Where the style is not named: whether the third column holds types, and not charges or x."""
    return table.shape[1] not in (5, 8) and bool(
        table[2].str.fullmatch(r"[1-9]\d*|[A-Za-z]\S*").all()
    )
