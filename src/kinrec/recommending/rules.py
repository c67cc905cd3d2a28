"""A shop's rules, from ids and attributes to the flags and caps that ranking takes."""

from __future__ import annotations

import operator
import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from numbers import Integral
from typing import Any, TypedDict

import numpy as np

from kinrec.data.attributes import Attribute
from kinrec.data.log import Log
from kinrec.data.periods import seconds_of
from kinrec.errors import KinrecError
from kinrec.kernels.rows import offsets_of
from kinrec.recommending.names import OneOrMany, as_ids, find
from kinrec.scoring.caps import Cap
from kinrec.scoring.ranking import NO_RULES, Rules, check_lengths

_CONDITION = re.compile(r"(.+?)(!=|<=|>=|==?|<|>)\s*(.+)", re.DOTALL)
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CACHED_CONDITIONS = 64


class RuleOptions(TypedDict, total=False):
    """The keywords that every kind of list takes. All apply before the cut to k.

    Attributes:
        exclude: Items to leave out.
        only: The items to choose among.
        where: Conditions on attributes, all of which must hold: "category=tea|coffee",
            "brand!=own", "price<10".
        at_most: For an attribute, how many items of a list may share a value: {"brand": 2}.
        sold_within: Leave out items that nobody took in this last part of the log: "90d".
        rerank: Keep the `k` least popular of this many best items, for more novel lists.
    """

    exclude: OneOrMany | None
    only: OneOrMany | None
    where: str | Iterable[str] | None
    at_most: Mapping[str, int] | None
    sold_within: str | timedelta | None
    rerank: int | None


def as_json(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, as a model file stores them."""
    if unknown := options.keys() - RuleOptions.__annotations__.keys():
        known = ", ".join(RuleOptions.__annotations__)
        raise KinrecError(f"There is no option {min(unknown)!r}. The rules are: {known}.")
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & {"exclude", "only", "where"}:
        given[name] = as_ids(given[name])
    if isinstance(period := given.get("sold_within"), timedelta):
        given["sold_within"] = np.format_float_positional(period.total_seconds(), trim="-") + "s"
    if isinstance(rerank := given.get("rerank"), Integral):
        given["rerank"] = int(rerank)
    if (caps := given.get("at_most")) is not None:
        counts = caps.values() if isinstance(caps, Mapping) else [None]
        if not all(isinstance(count, Integral) and int(count) > 0 for count in counts):
            raise KinrecError(f"at_most is {caps!r}; give a count from 1 for each attribute.")
        given["at_most"] = {str(column): int(count) for column, count in caps.items()}
    return given


class Catalogue:
    """Answers questions about a log's items, and remembers the answers that take time."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._met: dict[tuple[str, bool], np.ndarray] = {}

    def rules(
        self, given: Mapping[str, Any], standing: Rules, strict: bool = True
    ) -> tuple[Rules, tuple[str, ...]]:
        """Options from `as_json` on top of `standing` rules, and the unknown items they name.

        If `strict`, a value that no item has is refused, as it is likely to be misspelled.
        """
        flags = [standing.allowed] * bool(len(standing.allowed))
        unknown_items: list[str] = []
        for name in "only", "exclude":
            if name in given:
                items, unknown = find(self._log.item_ids, given[name])
                flags.append(np.full(len(self._log.item_ids), name == "exclude"))
                flags[-1][items[items >= 0]] = name == "only"
                unknown_items += unknown
        flags += [self._meeting(condition, strict) for condition in given.get("where", ())]
        if "sold_within" in given:
            flags.append(self._idle_seconds <= seconds_of(given["sold_within"], "sold_within"))
        caps = [self._cap(column, limit) for column, limit in given.get("at_most", {}).items()]
        allowed = np.logical_and.reduce(flags) if flags else standing.allowed
        rerank = given.get("rerank", standing.rerank)
        return Rules(allowed, rerank, (*standing.caps, *caps)), tuple(unknown_items)

    def check_standing(self, given: Mapping[str, Any]) -> tuple[str, ...]:
        """Refuse rules that no list could keep. Unknown items may come later, and are returned."""
        rules, unknown_items = self.rules(given, NO_RULES)
        check_lengths(1, rules.rerank)
        if len(rules.allowed) and not rules.allowed.any():
            raise KinrecError(
                "These standing rules leave no item to recommend. Check their spelling."
            )
        return unknown_items

    @cached_property
    def columns(self) -> dict[str, Attribute]:
        table = self._log.item_attributes
        columns = () if table is None else table.columns_for(self._log.item_ids)
        return {column.name: column for column in columns}

    def _column(self, name: str) -> Attribute:
        fitting = [column for own, column in self.columns.items() if _folded(own) == _folded(name)]
        if not fitting:
            known = f"They have {', '.join(self.columns)}." if self.columns else "Fit with --items."
            raise KinrecError(f"The items have no attribute {name!r}. {known}")
        return self.columns.get(name, fitting[0])

    def _cap(self, name: str, limit: int) -> Cap:
        column = self._column(name)
        if column.kind == "number":
            raise KinrecError(
                f"{column.name} is a number, and at_most takes a category. To make it one, fit with"
                f" --attribute {column.name}=category."
            )
        return Cap(column.rows, limit)

    def _meeting(self, condition: str, strict: bool) -> np.ndarray:
        if (flags := self._met.get((condition, strict))) is None:
            if len(self._met) >= _CACHED_CONDITIONS:
                self._met.clear()
            flags = self._met[condition, strict] = self._meeting_uncached(condition, strict)
        return flags

    def _meeting_uncached(self, condition: str, strict: bool) -> np.ndarray:
        if not (match := _CONDITION.fullmatch(condition.strip())):
            raise KinrecError(
                f"{condition!r} is no condition; give one like brand=acme or price<9."
            )
        column, sign, text = self._column(match[1].strip()), match[2], match[3]
        if column.kind == "number":
            if sign in _COMPARISONS:
                return _COMPARISONS[sign](column.numbers, _number(text, condition))
            found = np.isin(column.numbers, [_number(part, condition) for part in text.split("|")])
        elif sign in _COMPARISONS:
            raise KinrecError(f"{column.name} is no number, so {condition!r} can only be = or !=.")
        else:
            values = list(map(_folded, column.values.tolist()))
            wanted = [text] if _folded(text) in values else text.split("|")
            known = set(values)
            missing = [value for value in wanted if _folded(value) not in known]
            if strict and missing and sign != "!=":
                some = ", ".join(map(repr, column.values.tolist()[:5]))
                raise KinrecError(f"No item has {column.name} {missing[0]!r}. Some have {some}.")
            named = set(map(_folded, wanted))
            hits = np.array([value in named for value in values], bool)[column.rows.entries]
            found = np.diff(offsets_of(hits)[column.rows.offsets]) > 0
        return found != (sign == "!=")

    @cached_property
    def _idle_seconds(self) -> np.ndarray:
        """From each item's last sale to the log's end."""
        log = self._log
        if log.times is None or np.isnan(log.times).all():
            raise KinrecError("sold_within needs a log with times. Fit with --time-column.")
        sales = np.ones(len(log), bool) if log.goal_events is None else log.goal_events
        if log.value_kind == "count" and log.values is not None:
            sales = sales & ~(log.values <= 0)
        last = np.full(len(log.item_ids), -np.inf)
        np.fmax.at(last, log.items[sales], log.times[sales])
        return np.nanmax(log.times) - last


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _number(text: str, condition: str) -> float:
    with suppress(ValueError):
        if np.isfinite(number := float(text)):
            return number
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return float(np.datetime64(text, "s").astype(float))
    raise KinrecError(f"{condition!r} needs a number such as 9.5, or a date such as 2026-01-31.")
