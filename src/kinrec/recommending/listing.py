"""From a request in ids to the columns of its lists."""

from __future__ import annotations

import io
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kinrec.data.ids import Ids
from kinrec.data.log import Log
from kinrec.errors import KinrecError
from kinrec.kernels.graph import ItemGraph
from kinrec.kernels.rows import OPEN, Histories
from kinrec.ratings.predictor import Predictor
from kinrec.recommending.names import as_ids, find
from kinrec.recommending.predicting import checked_ratings
from kinrec.recommending.rules import Catalogue, RuleOptions, as_json
from kinrec.runtime.stored import Stored
from kinrec.scoring import details
from kinrec.scoring.base import NUM_DRAWN, Ranking
from kinrec.scoring.ranking import NO_RULES, WHOLE, Ranker, Rules, check_lengths
from kinrec.tables.table import Column, Table
from kinrec.tables.writers import write_parquet


class Request(NamedTuple):
    """What is asked of every list in one call."""

    k: int
    rules: Rules
    explain: bool = False
    spread: bool = False
    explore: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Lister(Stored):
    """The parts of a fitted model, and the steps that all of `Recommender`'s lists go through.

    Attributes:
        log: The events and attributes that it was fitted on, with their ids.
        summary: The model's name, settings, notes, rules, holdout figures and the log's profile.
        baskets: Completes a basket, where the log had orders and the model learned to.
        together: Links items that share orders.
        alike: Links items by their attributes, where some items have nothing else.
    """

    log: Log
    ranker: Ranker
    summary: dict[str, Any]
    baskets: Ranker | None = None
    together: ItemGraph | None = None
    alike: ItemGraph | None = None

    @property
    def user_ids(self) -> Ids:
        return self.log.user_ids

    @property
    def item_ids(self) -> Ids:
        return self.log.item_ids

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.log)

    @cached_property
    def _standing(self) -> Rules:
        return self.catalogue.rules(self.summary["rules"], NO_RULES, strict=False)[0]

    @cached_property
    def _warm_items(self) -> np.ndarray:
        return np.bincount(self.log.items, minlength=len(self.item_ids)) > 0

    @cached_property
    def _by_look_alikes(self) -> Ranker:
        assert self.alike is not None
        return self.ranker.by_look_alikes(self.alike)

    def _has_only_new_items(self, histories: Histories) -> bool:
        ranks = self.alike is not None and self.summary["task"] == "ranking"
        return ranks and not self._warm_items[histories.items].any()

    def _request(
        self,
        k: int,
        options: RuleOptions,
        explain: bool = False,
        spread: bool = False,
        explore: bool | int = False,
    ) -> tuple[Request, tuple[str, ...]]:
        rules = self._standing
        unknown_items: tuple[str, ...] = ()
        check_lengths(k, options.get("rerank"))
        if options and (given := as_json(options)):
            rules, unknown_items = self.catalogue.rules(given, rules)
        if rules.rerank is not None and rules.rerank < k:  # A standing one, under a long list.
            rules = rules._replace(rerank=None)
        if not isinstance(explore, WHOLE):
            raise KinrecError(f"explore is {explore!r}; give true, or a graph's number.")
        number = secrets.randbelow(NUM_DRAWN) if explore is True else int(explore)
        return Request(
            k, rules, explain, spread, None if explore is False else number
        ), unknown_items

    def _history(self, history: Any, as_basket: bool) -> tuple[Histories, tuple[str, ...]]:
        log, scorer = self.log, self.ranker.scorer
        items, unknown = find(self.item_ids, as_ids(history))
        marks = 0 if as_basket else OPEN * log.repeats
        if log.type_names and not as_basket:
            marks |= (
                1 << log.type_names.index(log.goal) if log.goal else (1 << len(log.type_names)) - 1
            )
        histories = Histories.of([items[items >= 0].tolist()], marks)
        if isinstance(history, Mapping):
            if not isinstance(scorer, Predictor):
                raise KinrecError("This model ranks, and takes no ratings. Give a list of items.")
            names, ratings = checked_ratings(history, scorer.scale)
            items = self.item_ids.find(names)
            places = np.searchsorted(histories.items, items[items >= 0])
            histories.strengths[places] = scorer.scale.strengths(ratings[items >= 0])
        return histories, unknown

    def _table(self, request: Request, unknown_items: tuple[str, ...], users: slice) -> Table:
        rows = np.arange(users.start, users.stop)
        columns = self._lists(self.ranker, rows, self.user_ids.take(rows), None, request)
        return Table(columns, (), unknown_items)

    def _parquet(self, request: Request, users: slice) -> bytes:
        first, file = users.start, io.BytesIO()
        blocks = self.ranker.blocks(users.stop - first, *request[:2]) or [slice(0, 0)]
        own = (slice(first + block.start, first + block.stop) for block in blocks)
        write_parquet((self._table(request, (), block) for block in own), file)
        return file.getvalue()

    def _lists(
        self,
        ranker: Ranker,
        rows: np.ndarray,
        names: list[str],
        added: Histories | None,
        request: Request,
    ) -> dict[str, Column]:
        users: np.ndarray | None = rows
        if added is None:
            histories = ranker.histories.take(rows)
        else:
            own = [
                added if row < 0 else ranker.histories.take(row[None]).extended(added)
                for row in rows
            ]
            histories = Histories.stacked(own)
            users = None if ranker.scorer.stores_histories else rows
        by_attributes = added is not None and self._has_only_new_items(histories)
        if by_attributes:
            ranker = self._by_look_alikes
        chosen = ranker
        if request.explore is not None and not by_attributes:
            chosen = replace(ranker, scorer=details.drawn_scorer(ranker.scorer, request.explore))
        ranking = chosen.rank(histories, request.k, request.rules, users)

        more: dict[str, np.ndarray] = {}
        if ranking.chances is not None:
            more["probability"] = ranking.chances
        elif isinstance(ranker.scorer, Predictor):
            more["rating"] = ranker.scorer.listed_ratings(rows, histories, ranking.items)
        if request.spread:
            more["spread"] = (
                0 * ranking.scores
                if by_attributes
                else details.spreads(ranker, histories, users, ranking)
            )
        if request.explain:
            for place, items in enumerate(details.reasons(chosen.scorer, histories, ranking), 1):
                more[f"because_{place}"] = items
        sources = ["attributes" if by_attributes else "personal"] * len(rows)
        if len(rows) > 1 or not len(histories.items):
            for row in np.flatnonzero(np.diff(histories.offsets) == 0).tolist():
                sources[row] = "attributes"
        return self._columns(ranking, names, sources, more)

    def _columns(
        self, ranking: Ranking, users: list[str], sources: list[str], more: dict[str, np.ndarray]
    ) -> dict[str, Column]:
        """`sources` says where each list's items come from, up to the popular ones."""
        k = ranking.items.shape[1]
        items, lengths = ranking.items.ravel(), [k] * len(users)
        listed: slice | np.ndarray = slice(None)
        if -1 in ranking.items[:, -1].tolist():
            listed, lengths = items >= 0, (ranking.items >= 0).sum(axis=1).tolist()
            items = items[listed]
        of_users: list[str] = []
        of_sources: list[str] = []
        counts = ranking.num_personal.tolist()
        for user, source, length, count in zip(users, sources, lengths, counts, strict=True):
            of_users += [user] * length
            of_sources += [source] * count + ["popular"] * (length - count)
        columns: dict[str, Column] = {
            "user": of_users,
            "rank": np.arange(1, k + 1)[None].repeat(len(users), 0).ravel()[listed],
            "item": self.item_ids.take(items),
            "score": ranking.scores.ravel()[listed],
            "source": of_sources,
        }
        for name, values in more.items():
            own = values.ravel()[listed]
            columns[name] = self.item_ids.take_or_empty(own) if own.dtype.kind == "i" else own
        if self.log.titles is not None:
            columns["title"] = self.log.titles.take(items)
        return columns
