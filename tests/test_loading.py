"""Saved analyses and runs open as they were."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import sptlab

STORED = Path(__file__).parent / "training/format1"


def test_a_result_comes_back_with_its_numbers_and_its_text():
    paths = np.random.default_rng(0).normal(size=(4, 30, 2)).cumsum(axis=1)
    rows = sptlab.Tracks.from_stack(paths).to_frame()
    rows["track"] = np.array(["007", "=A1", 'a "b",\nc', "NA"])[rows["track"]]
    result = sptlab.msd(sptlab.read(rows, dt=0.1, unit="um"), out="saved")
    loaded = sptlab.load("saved")
    np.testing.assert_equal(loaded.summary, result.summary)
    assert (loaded.config, set(loaded.plots)) == (result.config, set(result.plots))
    for name, table in result.tables.items():
        plain = table.astype(dict.fromkeys(table.select_dtypes("category"), str))
        pd.testing.assert_frame_equal(loaded.tables[name], plain, check_dtype=False, obj=name)


def test_a_result_of_format_1_is_saved_again_with_its_model():
    result = sptlab.load(STORED / "segment_analysis")
    assert result.summary["states"] == len(result.tables["states"]) == 2
    copy = result.save("copy")
    for name in ("model.safetensors", "states.json"):
        assert (copy / name).read_bytes() == (STORED / "segment_analysis" / name).read_bytes()


def test_a_run_comes_back_with_its_network():
    run = sptlab.load(STORED / "finished")
    assert isinstance(run.model, torch.nn.Module) and not run.model.training
    assert 0 < run.metrics["mae"] < 0.5


def test_other_folders_are_refused(tmp_path):
    with pytest.raises(sptlab.SptlabError, match="not the folder of"):
        sptlab.load(tmp_path)
    (tmp_path / "summary.json").write_text("{")
    with pytest.raises(sptlab.SptlabError, match="not a whole saved analysis"):
        sptlab.load(tmp_path)
