import threading
from itertools import count, islice

import pytest

from sptlab import parallel
from sptlab.parallel import prefetch_map, progress


@pytest.mark.parametrize("threads", [1, 3])
def test_results_keep_their_order_and_endless_items_are_not_run_through(threads):
    items = count()
    assert list(islice(prefetch_map(lambda n: n * n, items, threads), 20)) == [
        n * n for n in range(20)
    ]
    assert next(items) <= 20 + 2 * threads
    assert list(prefetch_map(str, range(3), threads)) == ["0", "1", "2"]


def test_threads_work_at_once_and_an_error_arrives_in_its_turn():
    meeting = threading.Barrier(2, timeout=30)
    results = prefetch_map(lambda n: (meeting.wait(), 1 / n)[1], [1, 0], 2)
    assert next(results) == 1
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_only_long_work_shows_a_bar(monkeypatch, capsys):
    assert list(progress(range(3), "files")) == [0, 1, 2]
    assert not capsys.readouterr().err
    monkeypatch.setattr(parallel, "PATIENCE", 0)
    assert list(progress(range(3), "files")) == [0, 1, 2]
    assert "files" in capsys.readouterr().err
