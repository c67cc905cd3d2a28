"""Degenerate logs, each put together from a few named oddities and taken through the reader."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from hypothesis import strategies as st

import kinrec

DAY, START = 86_400, 1.7e9


def _grid(users, items):
    return np.divmod(np.arange(users * items), items)


# From a random generator and a size to each event's user and item.
SHAPES = {
    "random": lambda rng, n: (rng.integers(n, size=4 * n), rng.integers(n // 4 + 3, size=4 * n)),
    "one user": lambda rng, n: _grid(1, n),
    "one item": lambda rng, n: _grid(n, 1),
    "one pair": lambda rng, n: np.zeros((2, n), int),
    "complete": lambda rng, n: _grid(n, min(n, 6)),
    "disconnected": lambda rng, n: (np.arange(n), np.arange(n)),
    "own items": lambda rng, n: (np.arange(3 * n) // 3, np.arange(3 * n)),
    "star": lambda rng, n: (np.tile(np.arange(n), 2), np.repeat([0, 1], n) * np.arange(2 * n)),
    "duplicates": lambda rng, n: np.repeat(rng.integers(n // 2 + 1, size=(2, n)), 3, axis=1),
}
# From a random generator and a length to a column.
TIMES = {
    "distinct": lambda rng, n: START + DAY * rng.permutation(n),
    "in order": lambda rng, n: START + np.arange(n),
    "equal": lambda rng, n: np.full(n, START),
    "one later": lambda rng, n: START + DAY * (np.arange(n) == n - 1),
    "one earlier": lambda rng, n: START - DAY * (np.arange(n) == 0),
    "some missing": lambda rng, n: rng.choice([START, START + DAY, np.nan], n),
    "mostly missing": lambda rng, n: np.where(np.arange(n) < 2, START + np.arange(n), np.nan),
    "centuries": lambda rng, n: rng.choice([-2e9, 0, 1, 4e9], n),
}
VALUES = {
    "stars": lambda rng, n: rng.integers(1, 6, n),
    "equal": lambda rng, n: np.full(n, 0.1),
    "one differs": lambda rng, n: np.where(np.arange(n) == 0, 5, 1),
    "negative": lambda rng, n: -rng.integers(1, 6, n),
    "mixed": lambda rng, n: rng.choice([-1, 0, 1, np.nan], n),
    "huge": lambda rng, n: rng.choice([-1e30, 1e29, 1e30], n),
    "largest": lambda rng, n: rng.choice([-1.7e308, 1.7e308, 1.7e308], n),
    "tiny": lambda rng, n: rng.choice([5e-324, 1e-300, 1e-200], n),
    "far apart": lambda rng, n: rng.choice([1e-60, 1, 1e30], n),
    "close": lambda rng, n: 1 + 2e-16 * rng.integers(2, size=n),
}
TYPES = {
    "funnel": lambda rng, n: rng.choice(["view", "cart", "purchase"], n),
    "first is a goal": lambda rng, n: np.where(np.arange(n) == 0, "purchase", "view"),
    "last is a goal": lambda rng, n: np.where(np.arange(n) == n - 1, "purchase", "view"),
    "many, no goal": lambda rng, n: rng.choice(list("abcdefghijk"), n),
}
ORDERS = {
    "of three": lambda rng, n: np.arange(n) // 3,
    "of one": lambda rng, n: np.arange(n),
    "one": lambda rng, n: np.zeros(n),
    "some missing": lambda rng, n: np.where(rng.random(n) < 0.5, np.arange(n) // 4, np.nan),
}
ATTRIBUTES = {
    "category": lambda rng, n: rng.choice(["red", "blue"], n),
    "constant": lambda rng, n: np.full(n, "red"),
    "distinct": lambda rng, n: np.array([f"colour{number}" for number in range(n)]),
    "empty": lambda rng, n: np.full(n, ""),
    "mostly empty": lambda rng, n: np.where(np.arange(n) < 2, "red", ""),
    "constant number": lambda rng, n: np.full(n, 2.5),
    "extreme numbers": lambda rng, n: rng.choice([-1.7e308, 0.5, 1.7e308, np.nan], n),
}
# From a log's ids to those that have attributes.
DESCRIBED = {
    "known": lambda ids: ids,
    "mostly unknown": lambda ids: [*ids[:1], "new0", "new1", "new2"],
    "unknown": lambda ids: ["new3", "new4", "new5"],
    "both": lambda ids: [*ids, "new0", "new1"],
}


def _table(columns):
    return pa.table({name: pa.array(cells, from_pandas=True) for name, cells in columns.items()})


@dataclass(frozen=True)
class OddLog:
    """The larger sizes have enough users for holdouts, readouts and early stopping."""

    shape: str = "random"
    size: int = 3
    times: str | None = None
    values: str | None = None
    value_kind: str = "rating"
    types: str | None = None
    orders: str | None = None
    anonymous_share: float = 0.0
    repeats: bool = False
    context: str | None = None
    item_attribute: str | None = None
    user_attribute: str | None = None
    described: str = "both"
    seed: int = 0

    def events(self, later=False):
        """With `later`, a further export, in which about half of the ids are new."""
        rng = np.random.default_rng([self.seed, later])
        users, items = SHAPES[self.shape](rng, self.size)
        users, items = (ids + later * (ids.max() // 2) for ids in (users, items))
        columns = {"user": [f"u{n}" for n in users], "item": [f"i{n}" for n in items]}
        for name, makers, choice in (
            ("time", TIMES, self.times),
            ("value", VALUES, self.values),
            ("event", TYPES, self.types),
            ("order_id", ORDERS, self.orders),
            ("colour", ATTRIBUTES, self.context),
        ):
            if choice:
                columns[name] = makers[choice](rng, len(users))
        if self.orders:
            anonymous = rng.random(len(users)) < self.anonymous_share
            columns["user"] = np.where(anonymous, "", columns["user"])
        return _table(columns)

    def attributes(self, choice, role, described=None):
        if choice is None or not (known := set(self.events()[role].to_pylist()) - {""}):
            return None
        ids = DESCRIBED[described or self.described](sorted(known))
        cells = ATTRIBUTES[choice](np.random.default_rng(self.seed), len(ids))
        return _table({role: ids, "colour": cells})

    def read(self):
        return kinrec.read(
            self.events(),
            time_format=self.times and "s",
            value_kind=self.values and self.value_kind,
            repeats=self.repeats,
            context_columns=["colour"] * bool(self.context),
            items=self.attributes(self.item_attribute, "item"),
            users=self.attributes(self.user_attribute, "user"),
            threads=1,
        )


def _one_of(choices):
    return st.sampled_from(list(choices))


def odd_logs(sizes, rated=False):
    return st.builds(
        OddLog,
        shape=_one_of(SHAPES),
        size=_one_of(sizes),
        times=st.none() | _one_of(TIMES),
        values=_one_of(VALUES) if rated else st.none() | _one_of(VALUES),
        value_kind=_one_of(["rating", "count"]),
        types=st.none() | _one_of(TYPES),
        orders=st.none() | _one_of(ORDERS),
        anonymous_share=_one_of([0.0, 0.5, 1.0]),
        repeats=st.booleans(),
        context=st.none() | _one_of(ATTRIBUTES),
        item_attribute=st.none() | _one_of(ATTRIBUTES),
        user_attribute=st.none() | _one_of(ATTRIBUTES),
        described=_one_of(["known", "mostly unknown", "both"]),
        seed=st.integers(0, 99),
    )
