"""Trials run in a process of their own, which can be stopped on time and may die alone."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kinrec.errors import KinrecError
from kinrec.models import Method
from kinrec.tuning.validation import Validation

OUT_OF_TIME = "out of time"
# A process whose parent was killed leaves after this long.
_IDLE_SECONDS = 60

_held: list[Validation] = []


@dataclass(frozen=True, eq=False)
class Trial:
    """Each validation user's value under a model or, without `values`, the `failure`.

    Attributes:
        chosen: The settings that the model chose for itself.
    """

    model: Method
    seconds: float
    values: np.ndarray | None = None
    chosen: dict[str, float] = field(default_factory=dict)
    failure: str = ""


class Worker:
    def __init__(self, validation: Validation) -> None:
        self._validation = validation
        self._pool: Any = None

    def attempt(self, model: Method, seconds: float) -> Trial:
        # Unlike multiprocessing, loky neither forks our threads nor runs the user's script again.
        from joblib.externals import loky

        started = time.monotonic()
        self._pool = self._pool or loky.ProcessPoolExecutor(
            1, timeout=_IDLE_SECONDS, initializer=_hold, initargs=(self._validation,)
        )
        try:
            future = self._pool.submit(_score, model)
            values, chosen = future.result(max(started + seconds - time.monotonic(), 0))
            return Trial(model, time.monotonic() - started, values, chosen)
        except TimeoutError:
            failure = OUT_OF_TIME
            self.close()
        except loky.BrokenProcessPool:
            failure = "Its process died, perhaps for lack of memory."
            self.close()
        except Exception as error:
            failure = str(error) if isinstance(error, KinrecError) else repr(error)
        return Trial(model, time.monotonic() - started, failure=failure)

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None


def _hold(validation: Validation) -> None:
    _held.append(validation)


def _score(model: Method) -> tuple[np.ndarray, dict[str, float]]:
    return _held[0].score(model)
