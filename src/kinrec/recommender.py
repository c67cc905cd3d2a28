"""A fitted model. Evaluation, batch jobs and requests all rank through its one ranker."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from kinrec import modelfile
from kinrec.data.ids import Ids, Texts, as_id
from kinrec.errors import KinrecError
from kinrec.kernels.rows import Histories
from kinrec.predicting import checked_ratings, predict
from kinrec.ratings.predictor import Predictor
from kinrec.runtime.threads import use_threads
from kinrec.scoring.ranking import Ranker, Ranking, Rules, check_lengths
from kinrec.tables.table import Column, Table

Id = str | int | float
OneOrMany = Id | Iterable[Id]

_SOURCES = np.array(["popular", "personal"], dtype=object)


@dataclass(frozen=True, eq=False, repr=False)
class Recommender:
    """Plain arrays that turn histories into lists. `kinrec.fit` and `kinrec.load` return one.

    It never changes, and may be called from several threads at once.

    Attributes:
        summary: The model's name, settings, notes, holdout figures and the log's profile.
    """

    user_ids: Ids
    item_ids: Ids
    titles: Texts | None
    ranker: Ranker
    summary: dict[str, Any]

    @property
    def users(self) -> list[str]:
        return self.user_ids.tolist()

    @property
    def items(self) -> list[str]:
        return self.item_ids.tolist()

    def recommend(
        self,
        users: OneOrMany | None = None,
        k: int = 10,
        *,
        history: OneOrMany | None = None,
        exclude: OneOrMany | None = None,
        only: OneOrMany | None = None,
        rerank: int | None = None,
        threads: int | None = None,
    ) -> Table:
        """The `k` best unseen items for each of `users`, or for a new user's `history`.

        Args:
            users: An unknown one gets popular items, and is named in the table's `unknown_users`.
            history: Items that a new user took. Unknown ones are named in `unknown_items`.
            exclude: Items to leave out.
            only: The items to choose among.
            rerank: Keep the `k` least popular of this many best items, for more novel lists.

        Returns:
            The columns user, rank, item, score and source, and title where the log had titles.
        """
        if (users is None) == (history is None):
            raise KinrecError("Give either users or a history. For everyone, use recommend_all.")
        rules, unknown_items = self._rules(exclude, only, rerank)
        if users is None:
            histories, unknown = self._history(history)
            ranking = self.ranker.rank(histories, k, rules)
            return Table(self._columns(ranking, [""]), (), unknown + unknown_items)
        names = _as_ids(users)
        rows, unknown_users = _find(self.user_ids, names)
        tables = [
            Table(self._columns(ranking, names[block]))
            for block, ranking in self.ranker.stream(rows, k, rules, threads)
        ]
        return Table(Table.joined(tables).columns, unknown_users, unknown_items)

    def recommend_all(
        self,
        k: int = 10,
        *,
        exclude: OneOrMany | None = None,
        only: OneOrMany | None = None,
        rerank: int | None = None,
        threads: int | None = None,
    ) -> Iterator[Table]:
        """Every user's list, a few hundred users to a table, in bounded memory."""
        rules, unknown_items = self._rules(exclude, only, rerank)
        rows = np.arange(len(self.user_ids))
        check_lengths(k, rerank)
        return (
            Table(self._columns(ranking, self.user_ids.take(rows[block])), (), unknown_items)
            for block, ranking in self.ranker.stream(rows, k, rules, threads)
        )

    def similar(
        self,
        item: Id,
        k: int = 10,
        *,
        exclude: OneOrMany | None = None,
        only: OneOrMany | None = None,
    ) -> Table:
        """The `k` items most like `item`: rank, item, score, source and any title."""
        (index,), unknown = _find(self.item_ids, [as_id(item)])
        if unknown:
            raise KinrecError(
                f"The model has no item {unknown[0]!r}. Ids are spelled as in the log, such as"
                f" {self.item_ids[self.ranker.popularity.items[0]]!r}."
            )
        rules, unknown_items = self._rules(exclude, only, None)
        columns = self._columns(self.ranker.rank_similar(int(index), k, rules), [""])
        del columns["user"]
        columns["source"] = [source.replace("personal", "similar") for source in columns["source"]]
        return Table(columns, (), unknown_items)

    def predict(self, pairs: Any, *, history: Any = None, threads: int | None = None) -> Table:
        """The rating of each (user, item) pair, in the order asked.

        Args:
            pairs: Tuples of a user, an item and optionally a time, or a file or table of them.
            history: Ratings that the model has not seen, which add to the stored ones: a log, or
                one {item: rating} for every user asked about.

        Returns:
            The columns user, item, rating and source, and low and high for an 80% interval.
        """
        from kinrec.reading import read_pairs

        if not isinstance(predictor := self.ranker.scorer, Predictor):
            raise KinrecError("This model ranks, and predicts no ratings. Fit with --task rating.")
        with use_threads(threads):
            return predict(predictor, self.user_ids, self.item_ids, read_pairs(pairs), history)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one self-contained file. An existing one stays whole until the new one is."""
        parts = {name: getattr(self, name) for name in ("user_ids", "item_ids", "titles", "ranker")}
        modelfile.write(Path(path).expanduser(), self.summary, parts)

    def __repr__(self) -> str:
        return (
            f"<Recommender {self.summary['model']} for {len(self.user_ids):,} users"
            f" and {len(self.item_ids):,} items>"
        )

    def _history(self, history: Any) -> tuple[Histories, tuple[str, ...]]:
        items, unknown = _find(self.item_ids, _as_ids(history))
        histories = Histories.of([items[items >= 0].tolist()])
        if isinstance(history, Mapping) and isinstance(self.ranker.scorer, Predictor):
            names, ratings = checked_ratings(history, self.ranker.scorer.scale)
            items = self.item_ids.find(names)
            places = np.searchsorted(histories.items, items[items >= 0])
            histories.strengths[places] = self.ranker.scorer.scale.strengths(ratings[items >= 0])
        return histories, unknown

    def _rules(
        self, exclude: OneOrMany | None, only: OneOrMany | None, rerank: int | None
    ) -> tuple[Rules, tuple[str, ...]]:
        if exclude is None and only is None:
            return Rules(rerank=rerank), ()
        allowed = np.full(len(self.item_ids), only is None)
        unknown_items: tuple[str, ...] = ()
        for named, flag in ((only, True), (exclude, False)):
            items, unknown = _find(self.item_ids, _as_ids(named))
            allowed[items[items >= 0]] = flag
            unknown_items += unknown
        return Rules(allowed, rerank), unknown_items

    def _columns(self, ranking: Ranking, users: list[str]) -> dict[str, Column]:
        rows, ranks = listed = np.nonzero(ranking.items >= 0)
        items = ranking.items[listed]
        columns: dict[str, Column] = {
            "user": np.array(users, dtype=object)[rows].tolist(),
            "rank": ranks + 1,
            "item": self.item_ids.take(items),
            "score": ranking.scores[listed],
            "source": _SOURCES[(ranks < ranking.num_personal[rows]).view(np.uint8)].tolist(),
        }
        if self.titles is not None:
            columns["title"] = self.titles.take(items)
        return columns


def load(path: str | PathLike[str]) -> Recommender:
    """Open a model file. Its arrays are memory-mapped, so processes share them."""
    summary, parts = modelfile.read(Path(path).expanduser())
    return Recommender(**parts, summary=summary)


def _as_ids(values: OneOrMany | None) -> list[str]:
    if values is None:
        return []
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        return [as_id(values)]
    return [as_id(value) for value in values]


def _find(ids: Ids, names: list[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each name's index or -1, and the names that have none."""
    indices = ids.find(names)
    unknown = (name for name, index in zip(names, indices.tolist(), strict=True) if index < 0)
    return indices, tuple(dict.fromkeys(unknown))
