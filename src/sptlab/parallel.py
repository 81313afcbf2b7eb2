"""Long loops: their progress, and their spread over threads."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from tqdm.auto import tqdm

T = TypeVar("T")
R = TypeVar("R")

PATIENCE = 2  # seconds before a bar appears
MOST_THREADS = 4  # part of any work holds the interpreter, so more would only wait for it


def progress(items: Collection[T], name: str) -> Iterable[T]:
    """The items, with a bar while they take long."""
    return tqdm(items, name, delay=PATIENCE, leave=False) if len(items) > 1 else items


def prefetch_map(
    function: Callable[[T], R], items: Iterable[T], threads: int = MOST_THREADS
) -> Iterator[R]:
    """Like `map`, with threads that work a few items ahead. There may be no end to the items."""
    threads = min(threads, MOST_THREADS)
    if threads < 2:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`prefetch_map` on all the threads that may be used."""
    return prefetch_map(function, items, thread_count())


def thread_count() -> int:
    """The number of cores that this process may run on, unless NUMBA_NUM_THREADS says otherwise."""
    from numba import config  # `inspect` does without Numba

    return config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
