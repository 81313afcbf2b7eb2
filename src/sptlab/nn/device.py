"""The device on which networks make their estimates: the CPU, a CUDA GPU, or Apple's GPU.

Importing this module does not import torch, so analyses without a network start quickly.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated

from pydantic import AfterValidator

from sptlab.errors import SptlabError

# A CPU core reads this many points in about the time that CUDA takes to start.
POINTS_WORTH_A_GPU = 200_000

_REQUEST = ContextVar("device", default=("cpu", 0.0))


def check_device_name(name: str) -> str:
    """Refuse a name that is not `auto`, `cpu`, `cuda`, `cuda:N` or `mps`."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise SptlabError("a device is auto, cpu, cuda, cuda:N or mps")
    return name


DeviceName = Annotated[str, AfterValidator(check_device_name)]  # the type of an option `device`


@contextmanager
def using_device(name: str, points: float = float("inf")) -> Iterator[None]:
    """Networks that are loaded or trained inside go to this device.

    `auto` takes CUDA if there is one and the job has enough `points` to gain from it. Apple's GPU
    is used only on request.
    """
    token = _REQUEST.set((name, points))
    try:
        if name not in ("auto", "cpu"):
            current_device()  # refuses a device that is absent before any work is done
        yield
    finally:
        _REQUEST.reset(token)


def current_device() -> str:
    """The name in torch of the device that `using_device` chose; outside of it, `cpu`."""
    import torch

    name, points = _REQUEST.get()
    if name == "auto":
        return "cuda" if points >= POINTS_WORTH_A_GPU and torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if kind != "cpu" and int(index or 0) >= getattr(torch, kind).device_count():
        raise SptlabError(f"device={name}: torch finds no such GPU here. Leave out device=.")
    return name


@contextmanager
def own_random_state() -> Iterator[None]:
    """Whatever is seeded or drawn inside, torch's global generators are as before afterwards."""
    import torch

    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(gpus):
        yield
