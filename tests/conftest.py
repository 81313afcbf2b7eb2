import os
from pathlib import Path

import pytest

os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")


@pytest.fixture(scope="session")
def recordings():
    """The folder of other labs' public files; tests that need it skip without it."""
    if "SPTLAB_RECORDINGS" not in os.environ:
        pytest.skip("SPTLAB_RECORDINGS is not set")
    return Path(os.environ["SPTLAB_RECORDINGS"]).resolve()


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
