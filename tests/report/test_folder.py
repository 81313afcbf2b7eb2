import errno
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from sptlab import SptlabError
from sptlab.report.folder import claimed_folder
from sptlab.report.tables import write_csv
from sptlab.runtime import prepare_libraries


def test_of_two_writers_of_one_folder_the_second_is_refused():
    with claimed_folder("out", "first") as folder:
        with pytest.raises(SptlabError, match="in use"), claimed_folder("out", "second"):
            pass
        (folder / "table.csv").write_text("first")
    with pytest.raises(SptlabError, match="not empty"), claimed_folder("out", "third"):
        pass
    assert [path.name for path in folder.iterdir()] == ["table.csv"]


def test_a_full_disk_leaves_no_half_of_a_table(monkeypatch):
    def fill_the_disk(table, stream, options):
        if not options.include_header:
            raise OSError(errno.ENOSPC, "Error writing bytes to file")
        stream.write(b"x\n0.123\n")

    monkeypatch.setattr("pyarrow.csv.write_csv", fill_the_disk)
    monkeypatch.setattr("sptlab.report.tables.ROWS_AT_ONCE", 1)
    with pytest.raises(OSError, match=r"points\.csv could not be written: No space"):
        write_csv(pd.DataFrame({"x": [0.123, 0.456]}), Path("points.csv"))
    assert not list(Path().iterdir())


def test_kernels_are_kept_in_a_private_folder_if_no_other_can_be_written(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    prepare_libraries()
    assert "NUMBA_CACHE_DIR" not in os.environ
    monkeypatch.setattr(os, "access", lambda path, mode: mode == os.F_OK)
    prepare_libraries()
    assert Path(os.environ["NUMBA_CACHE_DIR"]).is_dir()


@pytest.mark.integration
def test_output_can_be_piped_in_an_encoding_without_greek_letters():
    command = [sys.executable, "-m", "sptlab", "analyze", "--help"]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert done.returncode == 0 and b"?" in done.stdout
