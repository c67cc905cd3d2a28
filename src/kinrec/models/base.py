"""What every model shares: the way from a log to a recommender."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field, replace
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from kinrec.data.baskets import basket_log
from kinrec.data.interactions import Interactions, known_times, merge
from kinrec.data.log import Log
from kinrec.data.periods import seconds_of
from kinrec.data.profile import profile
from kinrec.data.split import latest_events
from kinrec.errors import KinrecError
from kinrec.evaluation.calibration import carried_over, rescaled
from kinrec.evaluation.holdout import FEW_CHECK_USERS, SHARE, Check, holdouts, top_scores
from kinrec.graphs.attributes import LOOK_ALIKES, attribute_graph
from kinrec.graphs.items import item_graph
from kinrec.kernels.chances import FOLDED, STORED
from kinrec.kernels.graph import ItemGraph
from kinrec.models.segments import segments_of
from kinrec.recommending.recommender import Recommender
from kinrec.runtime.cluster import use_cluster
from kinrec.runtime.progress import stage
from kinrec.runtime.run import Run
from kinrec.runtime.threads import use_threads
from kinrec.scoring.base import Scorer
from kinrec.scoring.filterbank import FilterBankScorer
from kinrec.scoring.ranking import Ranker
from kinrec.settings import Settings

TOGETHER_NEIGHBOURS, TOGETHER_EXPONENTS, TOGETHER_SHRINKAGE = 100, (0.5, 0.5, 0.5), 5.0


@dataclass(frozen=True)
class Learned:
    """A scorer, and what its making found out.

    Attributes:
        chosen: The values of settings that were left to the model.
        check: That of a model that checks itself while it learns.
        training: For a model trained in epochs, its loss curve and whether time ran out.
    """

    scorer: Scorer
    chosen: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    check: Check | None = None
    training: dict[str, Any] | None = None


class Built(NamedTuple):
    """A ranker that is ready to serve, how it was learned, and its holdout figures."""

    ranker: Ranker
    learned: Learned
    holdout: dict[str, Any] | None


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
        horizon: str | timedelta | None = None,
        device: str = "cpu",
        checkpoint: str | PathLike[str] | None = None,
        ray: str | None = None,
    ) -> Recommender:
        """Learn from all of `log`. See `kinrec.fit`."""
        if not isinstance(log, Log):
            raise KinrecError("A model's fit takes a Log. Use kinrec.read first, or kinrec.fit.")
        run = Run(seed, device, None if checkpoint is None else Path(checkpoint).expanduser())
        seconds = None if horizon is None else seconds_of(horizon, "horizon")
        if seconds and (self.task != "ranking" or known_times(log) is None):
            raise KinrecError("A horizon is for ranking a log with times. Leave it out.")
        with use_threads(threads), use_cluster(ray), stage(f"Fitting {self.name}"):
            interactions = self.pairs_of(log)
            ranker, learned, holdout = self.build(interactions, run, check)
            orders = basket_log(interactions.log) if self.task == "ranking" else None
            baskets = None if orders is None else merge(orders)
            completer = None if baskets is None else self.build_for_baskets(baskets, run)
            graphs = together_graph(baskets, seed), alike_graph(interactions, ranker.scorer, seed)
        if (calibration := ranker.calibration) is not None and calibration.seconds:
            seconds = seconds or calibration.seconds
            calibration = calibration._replace(exposure=seconds / calibration.seconds)
        summary = {
            "task": self.task,
            "model": self.name,
            "settings": asdict(self) | learned.chosen,
            "seed": int(seed),
            "notes": learned.notes,
            "log": profile(interactions),
            "holdout": holdout,
            "probability": None if calibration is None else {"horizon_seconds": seconds},
            "training": learned.training,
            "rules": {},
        }
        return Recommender(
            interactions.log,
            replace(ranker, calibration=calibration),
            json.loads(json.dumps(summary)),  # As a loaded model has it, with lists for tuples.
            # It is never asked for an order's own list, and re-ranks by what users take.
            None
            if completer is None
            else replace(completer, histories=ranker.histories, degrees=ranker.degrees),
            *graphs,
        )

    @abstractmethod
    def pairs_of(self, log: Log) -> Interactions:
        """Merge a log, or refuse one that the task cannot learn from."""

    @abstractmethod
    def build(self, interactions: Interactions, run: Run, check: bool) -> Built: ...

    def build_for_baskets(self, baskets: Interactions, run: Run) -> Ranker | None:
        """Most models complete a basket as they would a user's history."""
        return None


@dataclass(frozen=True, kw_only=True)
class Model(Method, ABC):
    """A ranking model: frozen settings and a way to learn a scorer."""

    task = "ranking"
    # Whether `learn` gives a check, so that figures and probabilities need no second fit.
    checks_itself: ClassVar[bool] = False
    # Whether its scorer leads from an item to others that share only attributes with it.
    follows_attributes: ClassVar[bool] = False

    def pairs_of(self, log: Log) -> Interactions:
        interactions = merge(log)
        require_positives(interactions)
        return interactions

    def build(self, interactions: Interactions, run: Run, check: bool) -> Built:
        learned = self.learn(interactions, run)
        found = self._best_check(interactions, learned, run) if check else learned.check
        ranker = self.ranker(learned.scorer, interactions, run.seed)
        if found is None:
            return Built(ranker, learned, None)
        calibration = carried_over(found.calibration, found.appetite, interactions)
        scores = top_scores(ranker, interactions.customers, run.seed, stored=True)
        calibration = rescaled(calibration, STORED, found.top_scores, scores)
        if learned.scorer.stores_histories:
            scores = top_scores(ranker, interactions.customers, run.seed, stored=False)
        calibration = rescaled(calibration, FOLDED, found.top_scores, scores)
        if calibration.seconds is None and (times := known_times(interactions.log)) is not None:
            # A random tenth is taken to last as long as the latest.
            cut = times[~latest_events(interactions.log, SHARE)].max()
            calibration = calibration._replace(seconds=float(times.max() - cut))
        return Built(replace(ranker, calibration=calibration), learned, found.figures)

    @abstractmethod
    def learn(self, interactions: Interactions, run: Run) -> Learned: ...

    def learn_for_figures(self, interactions: Interactions, run: Run) -> Scorer:
        """A scorer that is only measured, on a holdout of its own."""
        return self.learn(interactions, run).scorer

    def ranker(self, scorer: Scorer, interactions: Interactions, seed: int) -> Ranker:
        ranker = Ranker.of(scorer, interactions, by_attributes=self.follows_attributes)
        segments = getattr(scorer, "segments", None) or segments_of(interactions, seed)
        return replace(ranker, segments=segments)

    def _best_check(self, interactions: Interactions, learned: Learned, run: Run) -> Check | None:
        check = (
            learned.check if self.checks_itself else self._check(interactions, run, by_time=True)
        )
        # Where few users ever come back, as on a ratings site, the latest tenth says little.
        few = check is None or check.figures["users"] < FEW_CHECK_USERS
        if few and interactions.first_ages is not None and interactions.num_users > FEW_CHECK_USERS:
            at_random = self._check(interactions, run, by_time=False)
            if check is None or at_random is None:
                return at_random or check
            # Only a later window shows how many users stay away.
            return check._replace(figures=at_random.figures)
        return check

    def _check(self, interactions: Interactions, run: Run, by_time: bool) -> Check | None:
        holdout = next(holdouts(interactions, run.seed, tunes=False, by_time=by_time), None)
        if holdout is None or not len(holdout.checking) or not holdout.train.num_positives:
            return None
        scorer = self.learn_for_figures(holdout.train, run)
        return holdout.check(self.name, self.ranker(scorer, holdout.train, run.seed))


def together_graph(baskets: Interactions | None, seed: int) -> ItemGraph | None:
    """The cosine of two items' orders, in which a large order counts for less."""
    if baskets is None:
        return None
    return item_graph(
        baskets.matrix(), TOGETHER_NEIGHBOURS, TOGETHER_EXPONENTS, seed, TOGETHER_SHRINKAGE
    )


def alike_graph(interactions: Interactions, scorer: Scorer, seed: int) -> ItemGraph | None:
    if interactions.warm_items.all() or (tokens := interactions.item_tokens) is None:
        return None
    # A bank that was fitted without attributes has no such graph, also after an update.
    if isinstance(scorer, FilterBankScorer) and scorer.bank.tokens.width:
        return scorer.bank.alike
    return attribute_graph(tokens, LOOK_ALIKES, interactions.item_degrees, seed)


def require_positives(interactions: Interactions) -> None:
    if not interactions.num_positives:
        raise KinrecError(
            "The log has no positive pair to learn from: every count nets to 0 or less, or every"
            " rating is below the threshold. Lower --positive-from, or ignore the values with"
            " --value-column none."
        )
