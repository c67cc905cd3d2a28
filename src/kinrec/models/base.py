"""What every model shares: the way from a log to a recommender."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

from kinrec.data.interactions import Interactions, merge
from kinrec.data.log import Log
from kinrec.data.profile import profile
from kinrec.errors import KinrecError
from kinrec.evaluation.holdout import FEW_CHECK_USERS, holdouts
from kinrec.recommender import Recommender
from kinrec.runtime.progress import stage
from kinrec.runtime.run import Run
from kinrec.runtime.threads import use_threads
from kinrec.scoring.base import Scorer
from kinrec.scoring.ranking import Ranker
from kinrec.settings import Settings


@dataclass(frozen=True)
class Learned:
    """A scorer, and what its making found out.

    Attributes:
        chosen: The values of settings that were left to the model.
        holdout: The figures of a model that checks itself while it learns.
        training: For a model trained in epochs, its loss curve and whether time ran out.
    """

    scorer: Scorer
    chosen: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    holdout: dict[str, Any] | None = None
    training: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Method(Settings, ABC):
    """Frozen settings, and the way from a log to a recommender for one task."""

    task: ClassVar[str]

    def fit(
        self,
        log: Log,
        *,
        seed: int = 0,
        threads: int | None = None,
        check: bool = True,
        device: str = "cpu",
        checkpoint: str | PathLike[str] | None = None,
    ) -> Recommender:
        """Learn from all of `log`. See `kinrec.fit`."""
        if not isinstance(log, Log):
            raise KinrecError("A model's fit takes a Log. Use kinrec.read first, or kinrec.fit.")
        run = Run(seed, device, None if checkpoint is None else Path(checkpoint).expanduser())
        with use_threads(threads), stage(f"Fitting {self.name}"):
            interactions = self.pairs_of(log)
            ranker, learned = self.build(interactions, run, check)
        summary = {
            "task": self.task,
            "model": self.name,
            "settings": asdict(self) | learned.chosen,
            "seed": int(seed),
            "notes": learned.notes,
            "log": profile(interactions),
            "holdout": learned.holdout,
            "training": learned.training,
        }
        # As a loaded model has it, with lists for tuples.
        summary = json.loads(json.dumps(summary))
        return Recommender(log.user_ids, log.item_ids, log.titles, ranker, summary)

    @abstractmethod
    def pairs_of(self, log: Log) -> Interactions:
        """Merge a log, or refuse one that the task cannot learn from."""

    @abstractmethod
    def build(
        self, interactions: Interactions, run: Run, check: bool
    ) -> tuple[Ranker, Learned]: ...


@dataclass(frozen=True, kw_only=True)
class Model(Method, ABC):
    """A ranking model: frozen settings and a way to learn a scorer."""

    task = "ranking"
    # Whether `learn` gives holdout figures, so that they need no second fit.
    checks_itself: ClassVar[bool] = False

    def pairs_of(self, log: Log) -> Interactions:
        interactions = merge(log)
        require_positives(interactions)
        return interactions

    def build(self, interactions: Interactions, run: Run, check: bool) -> tuple[Ranker, Learned]:
        learned = self.learn(interactions, run)
        if check:
            learned = replace(learned, holdout=self._figures(interactions, learned, run))
        return self.ranker(learned.scorer, interactions), learned

    @abstractmethod
    def learn(self, interactions: Interactions, run: Run) -> Learned: ...

    def ranker(self, scorer: Scorer, interactions: Interactions) -> Ranker:
        return Ranker.of(scorer, interactions)

    def _figures(
        self, interactions: Interactions, learned: Learned, run: Run
    ) -> dict[str, Any] | None:
        figures = (
            learned.holdout if self.checks_itself else self._check(interactions, run, by_time=True)
        )
        # Where few users ever come back, as on a ratings site, the latest tenth says little.
        few = figures is None or figures["users"] < FEW_CHECK_USERS
        if few and interactions.first_ages is not None and interactions.num_users > FEW_CHECK_USERS:
            return self._check(interactions, run, by_time=False)
        return figures

    def _check(self, interactions: Interactions, run: Run, by_time: bool) -> dict[str, Any] | None:
        holdout = next(holdouts(interactions, run.seed, tunes=False, by_time=by_time), None)
        if holdout is None or not len(holdout.checking) or not holdout.train.num_positives:
            return None
        scorer = self.learn(holdout.train, run).scorer
        return holdout.check(self.name, self.ranker(scorer, holdout.train))


def require_positives(interactions: Interactions) -> None:
    if not interactions.num_positives:
        raise KinrecError(
            "The log has no positive pair to learn from: every count nets to 0 or less, or every"
            " rating is below the threshold. Lower --positive-from, or ignore the values with"
            " --value-column none."
        )
