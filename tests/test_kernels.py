import logging

import numba
import numpy as np
import pytest

from sptlab import kernels


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("count", [0, 1, 2, 13, 1000])
def test_the_parts_cover_everything_once(monkeypatch, threads, count):
    monkeypatch.setattr(kernels, "thread_count", lambda: threads)

    def visit(begin, end, visits):
        visits[begin:end] += 1

    kernels.in_parts(visit, count, visits := np.zeros(count, int))
    assert visits.tolist() == [1] * count


def test_an_error_in_a_part_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(kernels, "thread_count", lambda: 2)
    with pytest.raises(ZeroDivisionError):
        kernels.in_parts(lambda begin, end: 1 / (end - 8), 8)


@pytest.mark.integration
def test_compiling_is_announced_once_and_only_for_our_kernels(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(kernels._CompileNotice, "said", False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def double(x):
        return 2 * x

    with caplog.at_level(logging.WARNING):
        assert kernels.kernel(double)(1) == 2
        assert not caplog.messages
        double.__module__ = "sptlab.kernels"
        ours = kernels.kernel(double)
        assert [ours(1.5), ours(1j)] == [3, 2j]
    assert len(caplog.messages) == 1 and "first time" in caplog.messages[0]
