import numpy as np
import pytest
from scipy.signal import find_peaks

from sptlab.methods.hurst.distribution import prominent


@pytest.mark.parametrize("seed", range(5))
def test_peaks_and_prominences_are_scipy_s(seed):
    values = np.abs(np.random.default_rng(seed).normal(size=200).cumsum())
    values[50:70] = 0
    peaks, found = find_peaks(np.pad(values, 1), prominence=0)
    ours = prominent(values)
    assert ours[0].tolist() == (peaks - 1).tolist()
    assert ours[1] == pytest.approx(found["prominences"])
