"""Our simulators beside `andi-datasets` 0.0.5, whose Python SPTLAB_ANDI1_PYTHON names."""

import os
import runpy
import subprocess
from pathlib import Path

import pytest

PYTHON = os.environ.get("SPTLAB_ANDI1_PYTHON")
BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.mark.integration
@pytest.mark.skipif(not PYTHON, reason="SPTLAB_ANDI1_PYTHON is not set")
def test_the_five_models_have_the_organisers_distributions():
    subprocess.run([PYTHON, BENCHMARKS / "andi1_reference.py", "theirs.npz"], check=True)
    p_values = runpy.run_path(str(BENCHMARKS / "bench_anomalous.py"))["simulators"]("theirs.npz")
    assert p_values.min() > 0.01 / len(p_values)
    assert (p_values < 0.05).mean() < 0.08
