"""Predicting ratings for pairs of ids."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from kinrec.data.ids import Ids, as_id
from kinrec.data.log import Log
from kinrec.data.pairs import Pairs
from kinrec.data.ratings import Scale, rated_pairs, ratings_of
from kinrec.errors import KinrecError
from kinrec.kernels.rated import Rated
from kinrec.ratings.predictor import SOURCES, Predictor
from kinrec.tables.table import Column, Table

_SOURCES = np.array(SOURCES, dtype=object)


def predict(predictor: Predictor, log: Log, pairs: Pairs, history: Any) -> Table:
    """See `Recommender.predict`."""
    users, item_ids = log.user_ids.find(pairs.user_ids.tolist()), log.item_ids
    items = item_ids.find(pairs.item_ids.tolist())
    rated, unknown_items = (
        predictor.rated.take(users),
        pairs.item_ids.take(np.flatnonzero(items < 0)),
    )
    if history is not None:
        added, names = _given_ratings(history, pairs.user_ids, predictor.scale, log.zero_is_unrated)
        found = item_ids.find(names)
        unknown_items += [name for name, index in zip(names, found, strict=True) if index < 0]
        added = added.select(found[added.items] >= 0)
        rated = _overlaid(rated, added._replace(items=found[added.items]))
    guesses = predictor.guess(users, rated, pairs.users, items[pairs.items], pairs.times)
    numbers = predictor.columns(guesses)
    columns: dict[str, Column] = {
        "user": pairs.user_ids.take(pairs.users),
        "item": pairs.item_ids.take(pairs.items),
        "rating": numbers.pop("rating"),
        "source": _SOURCES[guesses.sources].tolist(),
        **numbers,
    }
    unknown_users = pairs.user_ids.take(np.flatnonzero((users < 0) & (rated.counts == 0)))
    return Table(columns, tuple(unknown_users), tuple(dict.fromkeys(unknown_items)))


def checked_ratings(history: Mapping[Any, Any], scale: Scale) -> tuple[list[str], np.ndarray]:
    """The items and ratings of a new user's {item: rating}."""
    for item, rating in history.items():
        if not isinstance(rating, Real) or not scale.low <= float(rating) <= scale.high:
            raise KinrecError(
                f"The rating of {as_id(item)!r} is {rating!r}; give a number on the model's scale,"
                f" from {scale.low:g} to {scale.high:g}."
            )
    by_name = {as_id(item): rating for item, rating in history.items()}
    return list(by_name), np.array(list(by_name.values()), float)


def _given_ratings(
    history: Any, user_ids: Ids, scale: Scale, zero_is_unrated: bool
) -> tuple[Rated, list[str]]:
    """A row for each of `user_ids`, and the ids that its items stand for."""
    if isinstance(history, Mapping):
        names, values = checked_ratings(history, scale)
        row = Rated.of(1, np.zeros(len(names), int), np.arange(len(names)), scale.standard(values))
        return row.take(np.zeros(len(user_ids), int)), names
    from kinrec.reading import read
    from kinrec.reading.values import refuse_counts

    source = refuse_counts(read(history))
    given = ratings_of(rated_pairs(replace(source, zero_is_unrated=zero_is_unrated)), scale)
    log = given.log
    assert log.ratings is not None
    extremes = np.nanargmin(log.ratings), np.nanargmax(log.ratings)
    checked_ratings({log.item_ids[log.items[at]]: float(log.ratings[at]) for at in extremes}, scale)
    return given.rated.take(log.user_ids.find(user_ids.tolist())), log.item_ids.tolist()


def _overlaid(stored: Rated, added: Rated) -> Rated:
    """Both, where an added rating replaces a stored one."""
    rows = np.concatenate([added.entry_rows, stored.entry_rows])
    items, values, times = map(np.concatenate, zip(added[1:], stored[1:], strict=True))
    _, kept = np.unique(rows << 32 | items, return_index=True)
    return Rated.of(stored.num_rows, rows[kept], items[kept], values[kept], times[kept])
