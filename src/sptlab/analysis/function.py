"""The Python function of a method, such as `sptlab.hurst`, made from the method's Settings.

An option's name, type, default and help stay in the Settings class. Editors and type checkers
read them from that class's constructor, and `help` reads them from the docstring made here.
"""

import inspect
import textwrap
from collections.abc import Callable, Sequence
from functools import wraps
from types import NoneType, UnionType
from typing import Annotated, Any, Concatenate, Literal, ParamSpec, Union, get_args, get_origin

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


def _type_name(annotation: Any) -> str:
    """An option's type as a docstring gives it, such as `int or 'auto'`, without its range."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type_name(parts[0])
    if origin is Literal:
        return " or ".join(map(repr, parts))
    if origin in (Union, UnionType):
        return " or ".join(_type_name(part) for part in parts if part is not NoneType)
    return f"list of {_type_name(parts[0])}" if origin is list else annotation.__name__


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
        del function.__wrapped__  # or the manual's API page would show the unfinished docstring
        listed = "".join(
            f"{name} : {_type_name(field.annotation)}, default {field.default!r}\n"
            f"{textwrap.indent(field.description, '    ')}\n"
            for name, field in fields.items()
        )
        text = inspect.getdoc(described) or ""
        function.__doc__ = text.replace("Returns\n---", f"{_TRACKS}{listed}\nReturns\n---")
        return function

    return decorate
