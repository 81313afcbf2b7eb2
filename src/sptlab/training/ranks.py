"""One run on several devices: this process is rank 0, and starts a helper for each other rank.

`sptlab.train(..., "trainer.devices=2")` works in a plain script and in the jobs of a sweep, and
Lightning's own launchers cannot give that. `ddp` runs the whole command again in every rank, and
`ddp_spawn` imports the script again, so both repeat whatever came before the call. `ddp_fork` fails
once CUDA has been used, as by an earlier job. A helper here is sent the module itself, so the ranks
cannot differ in their settings, and it writes nothing.
"""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import distributed

from sptlab.errors import SptlabError
from sptlab.training.checkpoints import SIGNALS
from sptlab.training.environment import THREADS


class LocalEnvironment(LightningEnvironment):
    """A rank on this machine. Without it, Lightning would take ranks and signals from Slurm."""

    creates_processes_externally = True

    def __init__(self, rank: int) -> None:
        super().__init__()
        self.rank = rank

    def local_rank(self) -> int:
        return self.rank

    def node_rank(self) -> int:
        return 0


@contextmanager
def spawn_ranks(work: Callable[[int], object], size: int, backend: str) -> Iterator[None]:
    """Inside, this process is rank 0 of a group whose other ranks each run `work(rank)`."""
    threads = torch.get_num_threads()
    share = max(threads // size, 1)
    if sys.platform == "linux":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")  # all ranks are on this machine
    path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    environment = os.environ | dict.fromkeys(THREADS, str(share)) | {"PYTHONPATH": path}
    command = [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.serve()"]
    with ExitStack() as stack:
        meeting = Path(stack.enter_context(TemporaryDirectory()), "meeting").as_uri()
        group: Any = {"backend": backend, "init_method": meeting, "world_size": size}
        helpers: list[Any] = []
        for _ in range(1, size):
            helper = Popen(
                command, stdin=PIPE, stdout=PIPE, env=environment, start_new_session=True
            )
            helpers.append(stack.enter_context(helper))
            stack.callback(helper.kill)
        for rank, each in enumerate(helpers, 1):
            cloudpickle.dump((work, group | {"rank": rank}), each.stdin)
            each.stdin.flush()
        if not all(each.stdout.readline() for each in helpers):
            raise SptlabError("A process for another device could not start. Its error is above.")
        distributed.init_process_group(**group, rank=0)
        torch.set_num_threads(share)
        try:
            yield
        finally:
            for each in helpers:
                each.kill()
            torch.set_num_threads(threads)
            distributed.destroy_process_group()


def serve() -> None:
    """The main function of a helper. It leaves signals to rank 0, and never outlives it."""
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    work, group = pickle.load(sys.stdin.buffer)
    print("ready", flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    threading.Thread(target=_end_with_input, daemon=True).start()
    distributed.init_process_group(**group)
    work(group["rank"])


def _end_with_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
