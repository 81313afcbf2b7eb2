"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class SptlabError(ValueError):
    """A mistake in the input. The message names the cause and the mend."""


def unknown(kind: str, name: str, known: Iterable[str]) -> SptlabError:
    """The error for a mistyped name, with the nearest valid one or else all of them."""
    names = sorted(known)
    nearest = get_close_matches(name, names, n=1)
    mend = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."
    return SptlabError(f"Unknown {kind} {name!r}. {mend}")
