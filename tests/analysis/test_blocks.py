"""Large inputs are worked through in blocks, which must not show in the results."""

import numpy as np
import pandas as pd
import pytest

from sptlab import Tracks
from sptlab.analysis import maps
from sptlab.report import tables
from sptlab.stats.msd import pooled_msd
from sptlab.stats.ragged import blocks_of


def walks(count, points, dims=2):
    return np.random.default_rng(0).normal(size=(count, points, dims)).cumsum(axis=1)


@pytest.mark.parametrize("points", [1, 25, 1000])
def test_blocks_hold_every_track_once(points):
    rows = np.arange(7)
    blocks = blocks_of(Tracks.from_stack(walks(7, 10)), points)
    assert np.concatenate([rows[block] for block in blocks]).tolist() == rows.tolist()


def test_the_pooled_msd_of_many_blocks():
    paths = walks(6000, 20)
    expected = [np.mean(np.sum((paths[:, k:] - paths[:, :-k]) ** 2, axis=2)) for k in range(1, 20)]
    assert pooled_msd(Tracks.from_stack(paths))["msd"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("dims", [1, 3])
def test_a_map_is_the_mean_in_each_cell(monkeypatch, dims):
    monkeypatch.setattr(maps, "POINTS_AT_ONCE", 70)
    tracks = Tracks.from_stack(walks(5, 60, dims))
    values = np.random.default_rng(1).random((2, 300))
    values[values < 0.3] = values[:, :80] = np.nan
    cells, _ = maps.cell_means(tracks, dict(zip("ab", values, strict=True)), 2.0)
    points = pd.DataFrame(values.T, columns=["a", "b"]).dropna(how="all")
    groups = points.groupby(list(tracks.positions[points.index, :2].T // 2))
    assert cells[["a", "b"]].to_numpy() == pytest.approx(groups.mean().to_numpy(), nan_ok=True)
    assert cells["points"].tolist() == groups.size().tolist()


@pytest.mark.parametrize("rows", [0, 5])
def test_a_table_is_written_alike_in_blocks(monkeypatch, tmp_path, rows):
    table = pd.DataFrame({"x": [1.5, np.nan, 2, 3, 4], "text": ["a", "=b", None, None, "c"]})[:rows]
    tables.write_csv(table, tmp_path / "whole.csv")
    monkeypatch.setattr(tables, "ROWS_AT_ONCE", 2)
    tables.write_csv(table, tmp_path / "blocks.csv")
    assert (tmp_path / "blocks.csv").read_text() == (tmp_path / "whole.csv").read_text()
    assert pd.read_csv(tmp_path / "blocks.csv").shape == (rows, 2)
