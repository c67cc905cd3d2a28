"""Each feature through the API, the command and HTTP, beside a peer or a plain baseline."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from numba.core.event import install_recorder

from benchmarks.features import files, models, processes
from benchmarks.features.inputs import Case, Input, inputs
from benchmarks.report import header, row, timed

_GROUPS = (
    files.reading,
    models.fits,
    models.requests,
    models.ratings,
    models.updating,
    models.evaluation,
    files.writing,
    processes.commands,
    processes.serving,
)
# A case is not repeated once it has taken this long.
_ENOUGH_SECONDS = 1.5


def run(options: Namespace) -> None:
    header("Feature", "Peer", "Small: kinrec", "peer", "ratio", "Large: kinrec", "peer", "ratio")
    with TemporaryDirectory() as folder:
        small, large = inputs(options.data, Path(folder))
        for group in _GROUPS:
            _compare(group, small, large, options.repeats)


def _compare(
    group: Callable[[Input], Iterator[Case]], small: Input, large: Input, repeats: int
) -> None:
    with closing(group(small)) as firsts, closing(group(large)) as seconds:
        for first, second in zip(firsts, seconds, strict=True):
            cells = _cells(first, repeats)
            cells += [""] * 3 if second.small_only else _cells(second, repeats)
            row(first.feature, first.peer, *cells)


def _cells(case: Case, repeats: int) -> list[str]:
    """Each side's best time and their ratio. A run in which Numba compiles does not count."""
    runs: list[tuple[float, float]] = []
    while len(runs) < repeats and sum(map(sum, runs)) < _ENOUGH_SECONDS:
        with install_recorder("numba:compile") as compiled:
            seconds = timed(case.ours)[0], timed(case.theirs)[0]
        if not compiled.buffer:
            runs.append(seconds)
    ours, theirs = (min(each) / case.calls for each in zip(*runs, strict=True))
    return [_spelled(ours), _spelled(theirs), f"{theirs / ours:.2f}"]


def _spelled(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"
