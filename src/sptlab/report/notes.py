"""The notes of a result: warnings, which bear on its numbers, and remarks, which do not."""

import re
from collections.abc import Collection, Iterable

NUMBER = re.compile(r"((?<![\w.])[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?!\w|\.\d))")
MOST_NAMED = 3  # files in a merged note


class Remark(str):
    """A note that is a plain fact or a hint. A note that is not marked so is a warning."""

    __slots__ = ()


def about(file: str, note: str) -> str:
    """A note with the name of its file in front. A remark stays one."""
    return type(note)(f"{file}: {note}")


def merged(notes: Iterable[str], files: Collection[str]) -> list[str]:
    """The notes without repeats.

    Notes `about` several files that differ only in their numbers become one, with their ranges.

    Examples
    --------
    >>> merged(["a: 7 steps are jumps.", "b: 12 steps are jumps."], ["a", "b", "c"])
    ['a, b: 7 to 12 steps are jumps.']
    """
    files = set(files)
    groups: dict[str | tuple[str, ...], dict[str, list[str]]] = {}
    for note in dict.fromkeys(notes):
        starts = (note[: colon.start()] for colon in re.finditer(": ", note))
        if file := next((start for start in starts if start in files), None):
            parts = NUMBER.split(note.removeprefix(f"{file}: "))  # words and numbers by turns
            groups.setdefault((*parts[::2],), {}).setdefault(file, parts[1::2])
            if groups[(*parts[::2],)][file] == parts[1::2]:
                continue
        groups[note] = {}  # of no file, or a file's second note of one kind
    return [
        words if isinstance(words, str) else _one_note(words, numbers, len(files))
        for words, numbers in groups.items()
    ]


def _one_note(words: tuple[str, ...], numbers: dict[str, list[str]], all_files: int) -> str:
    """Join the words with the range of each number. `numbers` has those of each file."""
    ranges = [
        " to ".join(dict.fromkeys([min(each, key=float), max(each, key=float)]))
        for each in zip(*numbers.values(), strict=True)
    ]
    text = "".join(part + number for part, number in zip(words, [*ranges, ""], strict=True))
    names = ", ".join(list(numbers)[:MOST_NAMED])
    if len(numbers) == all_files > 1:
        names = f"Each of the {all_files} files"
    elif len(numbers) > MOST_NAMED:
        names += f" and {len(numbers) - MOST_NAMED} more"
    return f"{names}: {text}"
