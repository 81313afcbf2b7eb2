"""Settings of the whole process: what torch and Numba read as they load, and the allocator."""

import atexit
import ctypes
import os
import platform
import shutil
import tempfile
from pathlib import Path


def prepare_libraries() -> None:
    """Set the defaults that the user has left open."""
    # OpenMP's threads spin while they wait. A small network has thousands of such waits a second,
    # and on a busy machine each then lasts until the thread that is waited for gets a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Numba keeps compiled kernels beside the source or in the user's cache, and fails with neither.
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    places = Path(__file__).with_name("__pycache__"), Path(user_cache, "numba")
    if "NUMBA_CACHE_DIR" not in os.environ and not any(map(_can_write, places)):
        folder = os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(prefix="sptlab-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)


def keep_freed_memory() -> None:
    """Have glibc reuse the memory of one training step for the next.

    By default it returns that memory to the system, and fetching it again page by page takes up
    to half the time. The process then holds on to at most 256 MB that it has freed.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # their numbers in malloc.h
        ctypes.CDLL(None).mallopt(trim_threshold, 2**28)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)  # the most that it takes


def _can_write(folder: Path) -> bool:
    """Whether the folder, or the one in which it would be made, takes new files."""
    nearest = next(p for p in (folder, *folder.absolute().parents) if os.access(p, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
