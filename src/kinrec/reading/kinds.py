"""A column of cells as a category, a list, a number or short text."""

from __future__ import annotations

import ast
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from kinrec.data.attributes import Attribute, AttributeKind
from kinrec.data.ids import Ids, as_id
from kinrec.kernels.rows import Rows, offsets_of
from kinrec.reading.cells import Cells
from kinrec.reading.columns import DATE, plain_name
from kinrec.reading.numerals import AMBIGUOUS_MARK, UNIT, number_readings
from kinrec.reading.spelling import MISSING
from kinrec.reading.table import shown
from kinrec.reading.times import date_readings

_MISSING = MISSING | {"", "[]", "inf", "-inf"}

# The share of a column's distinct cells that makes it one of numbers, dates, links or codes.
_NEARLY_ALL = 0.9
_CODE_NAME = re.compile(
    r"(?i:(^|[\W_])(id|code|key|no|nr|sku|ean|upc|gtin|isbn\d*|zip|plz|phone)$"
    r"|(zip|post|postal|bar)code$)|[a-z](Id|ID|Code|Key|No)$"
)
_NUMBER = re.compile(rf"[-+(\u2212]?{UNIT}? ?[-+]?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?([-)]|{UNIT})?")
_LINK = re.compile(r"(?i)(https?://|www\.).*|\S+\.(jpe?g|png|gif|webp)|\S+@\S+\.\w+")
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")


def given_kind(kinds: Mapping[str, str], name: str) -> str | None:
    return next((kind for key, kind in kinds.items() if names_column(key, name)), None)


def names_column(key: object, name: str) -> bool:
    return plain_name(name) in (plain_name(str(key)), f"column{key}")


class Column:
    """Some rows of a column. Its kind is told from the distinct cells, so no order matters."""

    def __init__(self, cells: Cells, rows: np.ndarray, notes: list[str]) -> None:
        self._cells, self._rows, self._notes = cells, rows, notes
        distinct, codes = cells.distinct()
        written, codes = distinct.tolist(), codes[rows]
        self._written = written, codes
        used = np.flatnonzero(np.bincount(codes + 1, minlength=1)[1:])
        tidied = [_tidy(written[code]) for code in used.tolist()]
        self._texts = sorted(set(tidied) - {""})
        numbering = {text: code for code, text in enumerate(self._texts)}
        renumbered = np.full(len(written) + 1, -1, np.int32)
        renumbered[used] = [numbering.get(text, -1) for text in tidied]
        self._codes = renumbered[codes]
        self._filled = int(np.count_nonzero(self._codes >= 0))

    def texts(self) -> list[str]:
        """Each row's cell as it was written, on one line; empty where it is missing."""
        written, codes = self._written
        texts = np.array([*(" ".join(text.split()) for text in written), ""], object)
        return texts[np.where(self._codes < 0, -1, codes)].tolist()

    def attribute(self, kind: str | None, decimal: str | None) -> Attribute | None:
        """The column as `kind`, or as what it looks like. None if it says nothing."""
        name, count = self._cells.name, len(self._texts)
        if kind == "none":
            return self._drop("--attribute says so")
        if count == 0:
            return self._drop("it is empty")
        if kind is None and count == 1 and self._filled == len(self._rows):
            return self._drop("it is the same in every row")
        is_code = bool(_CODE_NAME.search(name)) or self._share(re.compile(r"0\d+").fullmatch) > 0
        if kind == "number" or (kind is None and not is_code):
            numbers = self._numbers(decimal, is_asked_for=kind == "number")
            if numbers is not None:
                no_rows = _rows_of([], np.full(len(numbers), -1))
                return self._keep("number", *no_rows, numbers)
        if kind is None and self._share(_LINK.fullmatch) >= _NEARLY_ALL:
            return self._drop("it holds links or addresses")
        if kind in (None, "list") and (lists := self._lists(is_asked_for=kind == "list")):
            is_single = kind is None and max(map(len, lists)) < 2
            return self._keep("category" if is_single else "list", *_rows_of(lists, self._codes))
        if kind == "text" or (kind is None and self._is_prose()):
            return self._keep("text", *_rows_of(list(map(_words, self._texts)), self._codes))
        is_distinct = kind is None and count > max(2, _NEARLY_ALL * self._filled)
        if is_distinct and self._share(re.compile(r"\d").search) >= _NEARLY_ALL:
            return self._drop("nearly every row has its own code")
        return self._keep("category", *_rows_of([[text] for text in self._texts], self._codes))

    def _share(self, test: Callable[[str], object]) -> float:
        return sum(1 for text in self._texts if test(text)) / len(self._texts)

    def _is_prose(self) -> bool:
        words = sum(text.count(" ") + 1 for text in self._texts) / len(self._texts)
        return words >= 8 or (words >= 1.5 and 2 * len(self._texts) > self._filled)

    def _lists(self, is_asked_for: bool) -> list[list[str]] | None:
        if self._share(lambda text: text[0] == "[" and text[-1] == "]") >= _NEARLY_ALL:
            return [_members(_bracketed(text)) for text in self._texts]
        for mark in "|;,":
            share = self._share(re.compile(re.escape(mark)).search)
            if share == 0 or (share < 0.1 and not is_asked_for):
                continue
            lists = [_members(text.split(mark)) for text in self._texts]
            members = [member for each in lists for member in each]
            # Sentences have commas too, but their parts are long and do not come again.
            is_short = sum(member.count(" ") for member in members) <= 2 * len(members)
            if is_asked_for or mark == "|" or (is_short and len(set(members)) < 0.8 * len(members)):
                return lists
        return [[text] for text in self._texts] if is_asked_for else None

    def _numbers(self, decimal: str | None, is_asked_for: bool) -> np.ndarray | None:
        cells, filled = self._cells, self._codes >= 0
        needed = 0.5 if is_asked_for else _NEARLY_ALL
        if self._share(re.compile(DATE).fullmatch) >= needed:
            readings = list(date_readings(cells, None).values())
            ambiguous = (
                "reads as two dates, and no other row tells which. Write the dates year first,"
                f" or give --attribute '{cells.name}=none'."
            )
        elif is_asked_for or self._share(_NUMBER.fullmatch) >= needed:
            # --decimal is for the log's values, so it only chooses where a column leaves a choice.
            readings = number_readings(cells, None)
            if decimal and len(readings) > 1:
                readings = number_readings(cells, decimal)
            ambiguous = AMBIGUOUS_MARK
        else:
            return None
        readings = [np.where(filled, numbers[self._rows], np.nan) for numbers in readings]
        best, *others = sorted(readings, key=lambda numbers: -np.isfinite(numbers).sum())
        is_read = np.isfinite(best)
        unread = np.unique(self._codes[filled & ~is_read])
        if 1 - len(unread) / len(self._texts) < needed:
            if is_asked_for:
                self._refuse_any(filled & ~is_read, "is no number. Mend it, or give another kind.")
            return None
        for other in others:
            if np.isfinite(other[is_read]).all():
                self._refuse_any(is_read & (other != best), ambiguous)
        if len(unread):
            example = shown(self._texts[unread[0]])
            self._notes.append(
                f"Cells in {cells.name} that are no number, such as {example},"
                f" and count as missing: {self._filled - is_read.sum():,}."
            )
        return np.where(is_read, best, np.nan)

    def _refuse_any(self, is_bad: np.ndarray, complaint: str) -> None:
        in_source = np.zeros(len(self._cells), bool)
        in_source[self._rows] = is_bad
        self._cells.refuse_any(in_source, complaint)

    def _keep(
        self, kind: AttributeKind, values: Ids, rows: Rows, numbers: np.ndarray | None = None
    ) -> Attribute:
        what = {
            "category": f"a category with {len(values):,} values",
            "list": f"a list with {len(values):,} values",
            "text": f"text with {len(values):,} words",
            "number": "a number",
        }[kind]
        is_missing = np.diff(rows.offsets) == 0 if numbers is None else np.isnan(numbers)
        missing = f", missing in {is_missing.sum():,} of the rows" if is_missing.any() else ""
        self._notes.append(f"{_label(self._cells.name)} is {what}{missing}.")
        numbers = np.empty(0) if numbers is None else numbers
        return Attribute(self._cells.name, kind, values, rows, numbers)

    def _drop(self, reason: str) -> Attribute | None:
        self._notes.append(f"{_label(self._cells.name)} was dropped, as {reason}.")
        return None


def category(name: str, values: Sequence[str], codes: np.ndarray) -> Attribute:
    """A category from each row's index into `values`, -1 where it has none."""
    return Attribute(name, "category", *_rows_of([[each] for each in values], codes), np.empty(0))


def _label(name: str) -> str:
    return "Column " + name.removeprefix("column ")


def _tidy(text: str) -> str:
    """One spelling for what formats write differently; empty for a missing value."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    if (lower := text.lower()) in _MISSING:
        return ""
    if lower in ("true", "false"):
        return lower
    return text[:-2] if text.endswith((".0", ",0")) and text[:-2].isdecimal() else text


def _bracketed(text: str) -> Iterable[object]:
    """The members of a list as JSON or Python writes it, or with bare members."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            # NumPy leaves the commas out, and Python would join its members.
            if isinstance(members := parse(text.replace("' '", "', '")), list):
                # An escape may stand for half a character, which raises a ValueError here.
                return [as_id(each).encode() for each in members if each is not None]
    return text.strip("[]").split(",")


def _members(parts: Iterable[object]) -> list[str]:
    return [member for part in parts if (member := _tidy(as_id(part)))]


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("\u2019", "'"))


def _rows_of(lists: list[list[str]], codes: np.ndarray) -> tuple[Ids, Rows]:
    """The distinct members, and for each code those of its list."""
    spellings = sorted({member for members in lists for member in members})
    # Spellings that differ only in case are one value, under the one with most lower case.
    standing = {spelling.lower(): spelling for spelling in spellings}
    values = sorted(standing.values())
    positions = {value.lower(): code for code, value in enumerate(values)}
    numbering = {spelling: positions[spelling.lower()] for spelling in spellings}
    numbered = [sorted({numbering[member] for member in members}) for members in lists]
    offsets = offsets_of(np.fromiter(map(len, numbered), np.int64, len(numbered)))
    entries = np.array([code for members in numbered for code in members], np.uint32)
    return Ids.of(values), Rows(offsets, entries).take(codes)
