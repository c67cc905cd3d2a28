"""The choices that a caller can make for the reader."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import get_args

from kinrec.data.attributes import AttributeKind
from kinrec.data.log import ValueKind
from kinrec.errors import KinrecError

TIME_UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
DATE_ORDERS = {"year-first": "ymd", "day-first": "dmy", "month-first": "mdy"}


@dataclass(frozen=True)
class Options:
    """The keywords of `read`.

    Attributes:
        columns: Those that were given, by role.
        describes: For a table of attributes, whom its rows describe.
    """

    columns: dict[str, str | int] = field(default_factory=dict)
    value_kind: ValueKind | None = None
    positive_from: float | None = None
    min_count: int = 1
    time_format: str | None = None
    layout: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | int | None = None
    goal: str | None = None
    context: tuple[str | int, ...] = ()
    kinds: Mapping[str, str] = field(default_factory=dict)
    describes: str | None = None
    zero: str | None = None

    @property
    def row_content(self) -> str:
        return "an id and its attributes" if self.describes else "a user and an item"

    def __post_init__(self) -> None:
        _check_choice("role", self.describes, "user", "item")
        for column, kind in self.kinds.items():
            _check_choice(f"The kind of {column}", kind, *get_args(AttributeKind), "none")
        _check_choice("--value-kind", self.value_kind, "count", "rating")
        _check_choice("--layout", self.layout, "table", "adjacency")
        _check_choice("--zero", self.zero, "rating", "unrated")
        _check_choice("--decimal", self.decimal, ".", ",")
        if not (isinstance(self.time_format, str) and "%" in self.time_format):
            named = (*DATE_ORDERS, *TIME_UNITS, "excel")
            _check_choice("--time-format", self.time_format, *named, "%d/%m/%Y %H:%M")
        if not isinstance(self.min_count, Integral) or self.min_count < 1:
            raise KinrecError(f"--min-count is {self.min_count!r}; give a whole number from 1.")
        threshold = self.positive_from
        if threshold is not None and not (isinstance(threshold, Real) and math.isfinite(threshold)):
            raise KinrecError(f"--positive-from is {threshold!r}; give a rating, such as 4.")


def _check_choice(flag: str, value: object, *choices: str) -> None:
    if value is not None and value not in choices:
        raise KinrecError(f"{flag} is {value!r}; give {' or '.join(map(repr, choices))}.")
