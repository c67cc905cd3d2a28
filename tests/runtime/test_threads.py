import threading
import time

import pytest
from threadpoolctl import threadpool_info

from kinrec.runtime import progress
from kinrec.runtime.threads import SerialBlas, map_blocks, use_threads


def blas_threads():
    return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


@pytest.mark.parametrize("threads", [1, 3])
def test_blocks_come_back_in_order_from_the_budgeted_threads(threads):
    def work(block):
        time.sleep(0.002 * (block % 3))
        return block, threading.get_ident()

    with use_threads(threads):
        blocks, workers = zip(*map_blocks(work, range(30)), strict=True)
    assert blocks == tuple(range(30))
    assert len(set(workers)) <= threads


def test_blas_is_serial_inside_a_block_and_restored_after():
    with SerialBlas():  # This thread has set a limit before the workers do.
        assert blas_threads() == 1
    before = blas_threads()
    assert set(map_blocks(lambda _: blas_threads(), range(20), threads=2)) == {1}
    assert blas_threads() == before


def test_nested_work_does_not_wait_on_its_own_pool():
    sums = map_blocks(lambda n: sum(map_blocks(abs, range(n))), range(20), threads=2)
    assert list(sums) == [sum(range(n)) for n in range(20)]


def test_a_stream_runs_only_a_little_ahead():
    started = []
    next(map_blocks(started.append, range(1000), threads=2))
    assert len(started) < 20


def test_long_work_reports_in_plain_lines_only_when_asked(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LINE_SECONDS", 0)
    with progress.stage("Quiet", 2) as advance:
        advance(1)
    with progress.show_progress(), progress.stage("Ranking", 2000) as advance:
        advance(1500)
    assert capsys.readouterr().err == "Ranking...\nRanking: 1,500 of 2,000\n"


def test_a_blas_with_a_limit_for_each_thread_is_serial_on_all_of_them(monkeypatch):
    class Library(threading.local):
        count = 8

        def get_num_threads(self):
            return self.count

        def set_num_threads(self, count):
            self.count = count

    library = Library()
    monkeypatch.setattr("kinrec.runtime.threads._blas", lambda: ([], [library]))
    with SerialBlas():
        assert set(map_blocks(lambda _: library.count, range(20), threads=2)) == {1}
    assert library.count == 8
