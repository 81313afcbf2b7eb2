"""The public names: their examples run, and editors see their types."""

import doctest
import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sptlab
from sptlab.analysis import METHODS, settings_of

WITH_EXAMPLES = ["Tracks", "read", "load", "fit_camera", "simulate_tracks", "time_averaged_msd"]
WITH_EXAMPLES += METHODS


@pytest.mark.integration
@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_example_in_the_docstring_runs(name):
    text = inspect.getdoc(getattr(sptlab, name))
    example = doctest.DocTestParser().get_doctest(text, {"Tracks": sptlab.Tracks}, name, None, 0)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted > 0 == outcome.failed


@pytest.mark.parametrize("method", METHODS)
def test_a_method_shows_the_options_of_its_settings(method):
    function, fields = getattr(sptlab, method), settings_of(method).model_fields
    assert list(inspect.signature(function).parameters) == ["tracks", *fields]
    for field in fields.values():
        assert field.description.splitlines()[0] in function.__doc__


@pytest.mark.integration
def test_a_type_checker_sees_every_name_and_option():
    pytest.importorskip("mypy")
    lines = ["import sptlab", "tracks = sptlab.read('a.csv')", "sptlab.__version__.split()"]
    lines += [f"sptlab.{name}" for name in sptlab.__all__]
    lines += [f"sptlab.{method}(tracks[0], seed=1).summary" for method in METHODS]
    wrong = ["sptlab.hurst(tracks, window='wide')", "sptlab.msd(tracks, lag=1)", "sptlab.hurts"]
    Path("use.py").write_text("\n".join(lines + wrong))
    Path("mypy.ini").write_text(
        f"[mypy]\nmypy_path = {Path(sptlab.__file__).parents[1]}\nfollow_imports = silent\n"
        "[mypy-torch.*,pytorch_lightning.*,matplotlib.*,wandb.*]\nfollow_imports = skip\n"
    )
    report = subprocess.run(
        [sys.executable, "-m", "mypy", "use.py"], capture_output=True, text=True
    )
    faulty = {int(line.split(":")[1]) for line in report.stdout.splitlines() if ": error:" in line}
    assert faulty == {len(lines) + 1, len(lines) + 2, len(lines) + 3}, report.stdout


def test_several_tracks_are_analysed_as_their_concatenation():
    paths = np.random.default_rng(0).normal(size=(2, 20, 30, 2)).cumsum(axis=2)
    one, other = (sptlab.read(stack, dt=0.1, unit="um") for stack in paths)
    whole = sptlab.msd(sptlab.Tracks.concat([one, other])).summary
    for result in (sptlab.msd([one, other]), sptlab.analyze("msd", one, other)):
        assert (result.summary["n_tracks"], result.summary["D"]) == (40, whole["D"])
