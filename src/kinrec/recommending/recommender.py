"""A fitted model. Evaluation, batch jobs and requests all rank through its one ranker."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from kinrec import modelfile
from kinrec.data.ids import as_id
from kinrec.errors import KinrecError
from kinrec.ratings.predictor import Predictor
from kinrec.recommending.listing import Lister
from kinrec.recommending.names import Id, OneOrMany, as_ids, find
from kinrec.recommending.predicting import predict
from kinrec.recommending.rules import RuleOptions, as_json
from kinrec.recommending.structure import first_fault
from kinrec.runtime.cluster import use_cluster
from kinrec.runtime.threads import Portable, row_blocks, use_threads
from kinrec.scoring.ranking import map_lists
from kinrec.tables.table import Table
from kinrec.tables.writers import check_folder, write_folder

# A folder of lists has about this many files, unless they would then be tiny or huge.
_PARTS = 128
_BLOCKS_OF_PART = 4, 64


@dataclass(frozen=True, eq=False, repr=False)
class Recommender(Lister):
    """Plain arrays that turn histories into lists. `kinrec.fit` and `kinrec.load` return one.

    It never changes, and may be called from several threads at once.
    """

    @property
    def users(self) -> list[str]:
        return self.user_ids.tolist()[: self.log.num_named_users]

    @property
    def items(self) -> list[str]:
        return self.item_ids.tolist()

    def recommend(
        self,
        users: OneOrMany | None = None,
        k: int | None = None,
        *,
        history: OneOrMany | Mapping[Id, float] | None = None,
        basket: bool = True,
        candidates: OneOrMany | None = None,
        explain: bool = False,
        spread: bool = False,
        explore: bool | int = False,
        threads: int | None = None,
        **rules: Unpack[RuleOptions],
    ) -> Table:
        """The `k` best items for each of `users`, or for a new user's `history`.

        Args:
            users: An unknown one gets popular items, and is named in the table's `unknown_users`.
            k: By default 10, or all of `candidates`.
            history: Items taken just now, which add to any stored ones of `users`. For a rating
                model, {item: rating}. Unknown ones are named in `unknown_items`.
            basket: Where the model learned from orders, take a history alone as one basket.
            candidates: Items to put in order.
            explain: Add the history's items that count most, as because_1 to because_3.
            spread: Add each score's standard deviation over graphs drawn by node copying.
            explore: Rank under one such graph: a random one if true, or the one of this number.
            rules: See `RuleOptions`.

        Returns:
            The columns user, rank, item, score and source; probability, or rating for a rating
            model; and title where the items have titles.
        """
        if users is None and history is None:
            raise KinrecError("Give users or a history. For everyone, use recommend_all.")
        if candidates is not None:
            chosen, only = as_ids(candidates), rules.get("only")
            rules["only"] = chosen
            if only is not None:  # Unknown candidates stay, so that they are reported.
                lacking = np.array(chosen, object)[self.item_ids.find(chosen) < 0]
                rules["only"] = sorted({*chosen} & {*as_ids(only), *lacking})
            k = max(len(chosen), 1) if k is None else k
        request, unknown_items = self._request(
            10 if k is None else k, rules, explain, spread, explore
        )
        names = [""] if users is None else as_ids(users)
        rows, unknown_users = (np.array([-1]), ()) if users is None else find(self.user_ids, names)
        ranker, added = self.ranker, None
        if history is not None:
            if users is None and basket and self.baskets is not None:
                ranker = self.baskets
            added, unknown = self._history(history, as_basket=ranker is self.baskets)
            unknown_items = unknown + unknown_items
            added = added if len(added.items) else None

        if len(rows) == 1 and threads is None:
            columns = self._lists(ranker, rows, names, added, request)
        else:
            parts = map_lists(
                lambda own: Table(self._lists(ranker, rows[own], names[own], added, request)),
                ranker.blocks(len(rows), *request[:2]),
                threads,
            )
            columns = Table.joined(list(parts)).columns
        return Table(columns, unknown_users, unknown_items)

    def recommend_all(
        self,
        k: int = 10,
        *,
        explain: bool = False,
        spread: bool = False,
        explore: bool | int = False,
        threads: int | None = None,
        ray: str | None = None,
        **rules: Unpack[RuleOptions],
    ) -> Iterator[Table]:
        """Every user's list, a few hundred users to a table, in bounded memory.

        Args:
            ray: The HOST:PORT of a Ray cluster to rank on.
        """
        request, unknown_items = self._request(k, rules, explain, spread, explore)
        with use_cluster(ray):
            work = Portable(self._table, request, unknown_items)
        return map_lists(work, self.ranker.blocks(self.log.num_named_users, *request[:2]), threads)

    def write_all(
        self,
        folder: str | PathLike[str],
        k: int = 10,
        *,
        explain: bool = False,
        spread: bool = False,
        explore: bool | int = False,
        threads: int | None = None,
        ray: str | None = None,
        **rules: Unpack[RuleOptions],
    ) -> tuple[str, ...]:
        """Write the lists of `recommend_all` as Parquet files in a new or empty folder.

        Returns:
            The items that the rules name and that the model does not know.
        """
        request, unknown_items = self._request(k, rules, explain, spread, explore)
        check_folder(path := Path(folder).expanduser())
        with use_cluster(ray):
            work = Portable(self._parquet, request)
        num_users = self.log.num_named_users
        blocks = self.ranker.blocks(max(num_users, 1), *request[:2])
        size = blocks[0].stop * int(np.clip(len(blocks) // _PARTS, *_BLOCKS_OF_PART))
        write_folder(map_lists(work, row_blocks(num_users, size), threads), path)
        return unknown_items

    def similar(
        self, item: Id, k: int = 10, *, together: bool = False, **rules: Unpack[RuleOptions]
    ) -> Table:
        """The `k` items most like `item`, or most often in one order with it."""
        (index,), unknown = find(self.item_ids, [as_id(item)])
        if unknown:
            raise KinrecError(
                f"The model has no item {unknown[0]!r}. Ids are spelled as in the log, such as"
                f" {self.item_ids[self.ranker.popularity.items[0]]!r}."
            )
        if together and self.together is None:
            raise KinrecError(
                "The model knows no orders of several items. Fit with --order-column."
            )
        request, unknown_items = self._request(k, rules)
        source, graph = ("together", self.together) if together else ("similar", None)
        if not together and self.alike is not None and not self._warm_items[index]:
            source, graph = "attributes", self.alike
        ranking = self.ranker.rank_similar(int(index), k, request.rules, graph)
        columns = self._columns(ranking, [""], [source], {})
        del columns["user"]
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
        from kinrec.reading import read_pairs, spelled_as

        if not isinstance(predictor := self.ranker.scorer, Predictor):
            raise KinrecError("This model ranks, and predicts no ratings. Fit with --task rating.")
        with use_threads(threads), spelled_as(self.log):
            return predict(predictor, self.log, read_pairs(pairs), history)

    def with_rules(self, **rules: Unpack[RuleOptions]) -> Recommender:
        """This model with these standing rules in place of its own. Every list then keeps them."""
        given = as_json(rules)
        self.catalogue.check_standing(given)
        return replace(self, summary=self.summary | {"rules": given})

    def save(self, path: str | PathLike[str]) -> None:
        """Write one self-contained file. An existing one stays whole until the new one is."""
        parts = {each.name: getattr(self, each.name) for each in fields(self)}
        modelfile.write(Path(path).expanduser(), parts.pop("summary"), parts)

    def __repr__(self) -> str:
        return (
            f"<Recommender {self.summary['model']} for {self.log.num_named_users:,} users"
            f" and {len(self.item_ids):,} items>"
        )


def load(path: str | PathLike[str]) -> Recommender:
    """Open a model file. Its arrays are memory-mapped, so processes share them."""
    summary, parts = modelfile.read(path := Path(path).expanduser())
    try:
        model = Recommender(**parts, summary=summary)
    except TypeError as error:
        raise modelfile.damaged(path, "its parts are not a model's") from error
    if fault := first_fault(model):
        raise modelfile.damaged(path, f"its {fault} is not valid")
    return model
