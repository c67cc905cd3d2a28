"""One thread budget for kernels, BLAS and DuckDB, and the one way to spread work over it."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from kinrec.errors import KinrecError

if TYPE_CHECKING:
    from kinrec.runtime.cluster import Cluster

Task = TypeVar("Task")
Result = TypeVar("Result")
Counts = list[tuple[LibController, int]]

MAX_THREADS = 1024

_budget: ContextVar[int | None] = ContextVar("threads", default=None)
# Set by `cluster.use_cluster`. Pool threads do not inherit it, so nested work stays where it is.
CLUSTER: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


@cache
def available_threads() -> int:
    """The cores that this process may use, given its affinity and any container quota."""
    from joblib import cpu_count

    return cpu_count()


def thread_count() -> int:
    return _budget.get() or available_threads()


def check_threads(threads: int | None) -> None:
    if threads is not None and threads not in range(1, MAX_THREADS + 1):
        raise KinrecError(f"threads is {threads!r}; give 1 to {MAX_THREADS}, or leave it out.")


@contextmanager
def use_threads(threads: int | None) -> Iterator[None]:
    """Set the budget for the work inside; None keeps the one in force."""
    check_threads(threads)
    token = _budget.set(threads or _budget.get())
    try:
        yield
    finally:
        _budget.reset(token)


class SerialBlas:
    """Holds BLAS to one thread, so that it and our pool do not multiply.

    Where the limit is process-wide, the first caller in sets it and the last one out lifts it.
    """

    _lock: ClassVar = threading.Lock()
    _holders: ClassVar = 0
    _shared_counts: ClassVar[Counts] = []

    def __enter__(self) -> None:
        process_wide, per_thread = _blas()
        self._own_counts = _make_serial(per_thread) if per_thread else []
        with self._lock:
            if SerialBlas._holders == 0:
                SerialBlas._shared_counts = _make_serial(process_wide)
            SerialBlas._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            SerialBlas._holders -= 1
            if SerialBlas._holders == 0:
                _set_counts(SerialBlas._shared_counts)
        _set_counts(self._own_counts)


def _make_serial(libraries: list[LibController]) -> Counts:
    """Return the counts to restore. threadpoolctl's own `limit` is several times as slow."""
    counts = [(each, count) for each in libraries if (count := each.get_num_threads()) != 1]
    _set_counts([(library, 1) for library, _ in counts])
    return counts


def _set_counts(counts: Counts) -> None:
    for library, count in counts:
        library.set_num_threads(count)
    if counts:  # threadpoolctl ignores all threads but the last to set a limit, until it lets go.
        OpenBLASController.clear_controlling_thread()


@cache
def _blas() -> tuple[list[LibController], list[LibController]]:
    """The libraries whose limit is process-wide, and those with one for each thread."""
    import numpy  # noqa: F401  The controller sees only libraries that are loaded.

    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    per_thread = [
        each
        for each in libraries
        if each.internal_api == "mkl"
        or (each.internal_api == "openblas" and each.threading_layer == "openmp")
    ]
    return [each for each in libraries if each not in per_thread], per_thread


def row_blocks(num_rows: int, block_size: int) -> list[slice]:
    return [
        slice(start, min(start + block_size, num_rows)) for start in range(0, num_rows, block_size)
    ]


class Portable(Generic[Result]):
    """Work that may be sent to the cluster that is in force when it is made.

    `function(*shared, block)` must return its result and leave `shared` as it is, and all three
    must pickle. It may run more than once for a block.
    """

    def __init__(
        self, function: Callable[..., Result], *shared: Any, needs_gpu: bool = False
    ) -> None:
        self.call, self.needs_gpu = partial(function, *shared), needs_gpu
        self.cluster = CLUSTER.get()

    def __call__(self, block: Any) -> Result:
        return self.call(block)


def map_blocks(
    work: Callable[[Task], Result],
    blocks: Iterable[Task],
    threads: int | None = None,
    ahead: int | None = None,
) -> Iterator[Result]:
    """Yield `work(block)` in order, running a few blocks `ahead` on the thread budget.

    Callers cut their blocks without regard to the budget, so results do not depend on it.
    `Portable` work runs on its cluster instead, if it has one.
    """
    if isinstance(work, Portable) and work.cluster is not None:
        yield from work.cluster.map(work, list(blocks))
        return
    threads = threads or thread_count()

    # Held for each block, not for the stream, which a caller may leave unfinished.
    def run(block: Task) -> Result:
        with SerialBlas():
            return work(block)

    if threads == 1:
        yield from map(run, blocks)
        return
    pool = _pool(threads, os.getpid())
    running: deque[Future[Result]] = deque()
    try:
        for block in blocks:
            running.append(pool.submit(run, block))
            if len(running) > (ahead or 4 * threads):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


class Scratch:
    """Zeroed arrays of these shapes and types, of which each thread anywhere gets its own."""

    def __init__(self, *layouts: tuple[Any, Any]) -> None:
        self._layouts, self._local = layouts, threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, self._layouts

    def arrays(self) -> list[Any]:
        if not hasattr(self._local, "arrays"):
            import numpy as np

            self._local.arrays = [np.zeros(*layout) for layout in self._layouts]
        return self._local.arrays


def run_blocks(work: Callable[[Task], object], blocks: Sequence[Task]) -> None:
    """Run `work` on every block for what it writes. A lone block need not wait for the pool."""
    deque(map_blocks(work, blocks, threads=1 if len(blocks) == 1 else None), maxlen=0)


@cache
def _pool(threads: int, process_id: int) -> ThreadPoolExecutor:
    # A forked child has none of its parent's threads, so the process id is part of the key.
    # A budget of 1 inside a worker keeps nested work from waiting on its own pool.
    return ThreadPoolExecutor(threads, "kinrec", initializer=_budget.set, initargs=(1,))
