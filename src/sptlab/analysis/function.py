"""The Python function of a method, such as `sptlab.hurst`, made from the method's Settings.

An option's name, type, default and help stay in the Settings class. Editors and type checkers
read them from that class's constructor, and `help` reads them from the docstring made here.
"""

import inspect
import textwrap
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from sptlab.analysis import Result, analyze
from sptlab.options import Options
from sptlab.tracks import Tracks

P = ParamSpec("P")
TracksLike = Tracks | Sequence[Tracks]

_TRACKS = """Parameters
----------
tracks : Tracks or list of Tracks
    The tracks, as `sptlab.read` returns them.
"""


def with_options(
    settings: Callable[P, Options],
) -> Callable[[Callable[[], None]], Callable[Concatenate[TracksLike, P], Result]]:
    """Turn a docstring into the function of the method that has its name.

    The docstring is in NumPy's style. Its `Parameters` are filled in before its `Returns`.
    """
    fields = settings.model_fields  # type: ignore[attr-defined]

    def decorate(described: Callable[[], None]) -> Any:
        @wraps(described)
        def function(tracks: TracksLike, **options: Any) -> Result:
            return analyze(described.__name__, tracks, **options)

        first = inspect.signature(function, follow_wrapped=False).parameters["tracks"]
        options = [
            inspect.Parameter(
                name, first.KEYWORD_ONLY, default=field.default, annotation=field.annotation
            )
            for name, field in fields.items()
        ]
        signature = inspect.Signature([first, *options], return_annotation=Result)
        function.__signature__ = signature  # type: ignore[attr-defined]
        listed = "".join(
            f"{name} : default {field.default!r}\n{textwrap.indent(field.description, '    ')}\n"
            for name, field in fields.items()
        )
        text = inspect.getdoc(described) or ""
        function.__doc__ = text.replace("Returns\n---", f"{_TRACKS}{listed}\nReturns\n---")
        return function

    return decorate
