"""What every model shares: the way from a log to a recommender."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from typing import Any

from kinrec.data.interactions import Interactions, merge
from kinrec.data.log import Log
from kinrec.data.profile import profile
from kinrec.data.split import check_seed
from kinrec.errors import KinrecError
from kinrec.evaluation.holdout import holdouts
from kinrec.models.settings import Settings
from kinrec.recommender import Recommender
from kinrec.runtime.progress import stage
from kinrec.runtime.threads import use_threads
from kinrec.scoring.base import Scorer
from kinrec.scoring.ranking import Ranker


@dataclass(frozen=True)
class Learned:
    """A scorer, and what its making found out.

    Attributes:
        chosen: The values of settings that were left to the model.
        holdout: The figures of a model that checks itself while it learns.
    """

    scorer: Scorer
    chosen: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    holdout: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Model(Settings, ABC):
    """Frozen settings and a way to learn a scorer."""

    def fit(
        self, log: Log, *, seed: int = 0, threads: int | None = None, check: bool = True
    ) -> Recommender:
        """Learn from all of `log`. See `kinrec.fit`."""
        check_seed(seed)
        with use_threads(threads), stage(f"Fitting {self.name}"):
            interactions = merge(log)
            require_positives(interactions)
            learned = self.learn(interactions, seed)
            summary = {
                "model": self.name,
                "settings": asdict(self) | learned.chosen,
                "seed": int(seed),
                "notes": list(learned.notes),
                "log": profile(interactions),
                "holdout": self._check(interactions, learned, seed) if check else None,
            }
        ranker = self.ranker(learned.scorer, interactions)
        return Recommender(log.user_ids, log.item_ids, log.titles, ranker, summary)

    @abstractmethod
    def learn(self, interactions: Interactions, seed: int) -> Learned: ...

    def ranker(self, scorer: Scorer, interactions: Interactions) -> Ranker:
        return Ranker.of(scorer, interactions)

    def _check(
        self, interactions: Interactions, learned: Learned, seed: int
    ) -> dict[str, Any] | None:
        holdout = next(holdouts(interactions, seed, tunes=False), None)
        if holdout is None or not len(holdout.checking):
            return None
        scorer = self.learn(holdout.train, seed).scorer
        return holdout.check(self.name, self.ranker(scorer, holdout.train))


def require_positives(interactions: Interactions) -> None:
    if not interactions.num_positives:
        raise KinrecError(
            "The log has no positive pair to learn from: every count nets to 0 or less, or every"
            " rating is below the threshold. Lower --positive-from, or ignore the values with"
            " --value-column none."
        )
