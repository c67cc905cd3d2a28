"""Two logs that no speed was tuned on, and what the cases share of each."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import kinrec
from kinrec.data.interactions import Interactions, merge

NUM_ASKED = 100


class Case(NamedTuple):
    """Two ways to do one job, `calls` times each."""

    feature: str
    peer: str
    ours: Callable[[], object]
    theirs: Callable[[], object]
    calls: int = 1
    small_only: bool = False


@dataclass
class Input:
    """`fitted` has kinrec's models under their names, and the peers', as their fits are timed."""

    frame: pd.DataFrame
    movies: Path
    folder: Path
    fitted: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def csv(self) -> Path:
        self.frame.to_csv(path := self.folder / "ratings.csv", index=False)
        return path

    @cached_property
    def log(self) -> kinrec.Log:
        return kinrec.read(self.csv, items=self.movies)

    @cached_property
    def pairs(self) -> Interactions:
        return merge(self.log)

    @cached_property
    def users(self) -> np.ndarray:
        return np.random.default_rng(0).choice(self.pairs.customers, NUM_ASKED)

    @cached_property
    def items(self) -> np.ndarray:
        return np.random.default_rng(0).choice(self.log.items, NUM_ASKED)

    @cached_property
    def questions(self) -> pd.DataFrame:
        """Pairs of a user and an item at random, a tenth as many as the log has."""
        size = len(self.frame) // 10
        return pd.DataFrame(
            {
                name: self.frame[name].sample(size, random_state=seed).to_numpy()
                for seed, name in enumerate(("userId", "movieId"))
            }
        )

    @cached_property
    def later(self) -> pd.DataFrame:
        """New events, a hundredth as many as the log has."""
        later = self.frame.sample(frac=0.01, random_state=0)
        later["movieId"] = self.questions["movieId"].to_numpy()[: len(later)]
        return (
            later.assign(timestamp=self.frame["timestamp"].max() + 60) if self.is_timed else later
        )

    @property
    def is_timed(self) -> bool:
        return "timestamp" in self.frame

    def keeping(self, name: str, fit: Callable[[], object]) -> Callable[[], None]:
        return lambda: self.fitted.update({name: fit()})

    def saved(self, name: str) -> Path:
        if not (path := self.folder / f"{name}.kinrec").exists():
            self.fitted[name].save(path)
        return path


def inputs(data: Path, folder: Path) -> list[Input]:
    found = []
    for name, ratings, movies in (
        ("ml-latest-small", "ratings.csv", "movies.csv"),
        ("ml-1m", "ratings.csv.gz", "movies.dat"),
    ):
        (folder / name).mkdir()
        found.append(Input(pd.read_csv(data / name / ratings), data / name / movies, folder / name))
    return found
