"""Compiled loops: how they are declared, and how they are spread over the cores.

Every user waits for Numba to compile a kernel once. `parallel=True` triples that wait, and so do
array expressions, slice assignments and methods such as `max`. So a kernel is made of plain loops,
it fills arrays that its caller has made, and `in_parts` gives it to several threads.
"""

import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numba
from numba.core import event

from sptlab.parallel import thread_count

PARTS = 4  # for each thread, as some parts take longer than others

# A decorator, `@kernel` or `@kernel(fastmath=True)`. A division by zero gives what NumPy gives.
kernel: Any = partial(numba.njit, cache=True, nogil=True, error_model="numpy")


def in_parts(function: Callable[..., None], count: int, *arguments: Any) -> None:
    """Call `function(begin, end, *arguments)` in threads, for parts that cover `range(count)`."""
    if min(thread_count(), count) < 2:
        return function(0, count, *arguments)
    parts = min(PARTS * thread_count(), count)
    bounds = pairwise(count * part // parts for part in range(parts + 1))
    list(_pool(os.getpid()).map(lambda ends: function(*ends, *arguments), bounds))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """The threads of a process. A forked process inherits none, and so gets its own."""
    return ThreadPoolExecutor(thread_count())


class _CompileNotice(event.Listener):
    """Says why the first use waits. Numba reports no kernel that it finds in its cache."""

    said = False

    def on_start(self, started: event.Event) -> None:
        function = started.data["dispatcher"].py_func
        ours = (function.__module__ or "").startswith("sptlab.")
        if ours and started.data["dispatcher"].stats.cache_path and not self.said:
            _CompileNotice.said = True
            logging.getLogger(__name__).warning(
                "Compiling for this computer. It takes some seconds, and only the first time."
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
