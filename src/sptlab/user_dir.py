"""The user's own folder of configs and force fields."""

import os
from pathlib import Path

from sptlab.errors import SptlabError

VARIABLE = "SPTLAB_HOME"


def user_folder() -> Path | None:
    """It is named outright, so that no code runs merely for lying in the working folder."""
    if not os.environ.get(VARIABLE):
        return None
    folder = Path(os.environ[VARIABLE]).expanduser().resolve()
    if not folder.is_dir():
        raise SptlabError(f"{VARIABLE} names {folder}, which is not a folder. Mend or unset it.")
    return folder
