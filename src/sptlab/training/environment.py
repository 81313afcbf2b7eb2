"""Environment variables that other programs read, or by which they make themselves known."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    """Set environment variables, and put back afterwards what they were."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def under_wandb_agent() -> bool:
    """Whether `wandb agent` has started this run, as a trial of one of W&B's own sweeps."""
    return bool(os.environ.get("WANDB_SWEEP_ID"))
