"""What programs write in place of an empty cell, and in place of a whole number that is an id."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal

from kinrec.data.log import Log

# In lower case, as R, pandas, databases and spreadsheets write them.
_ERRORS = {"#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}
MISSING = {"null", "na", "n/a", "nan", "nat", "<na>", "\\n", "?", "-"} | _ERRORS
# Among words, as in a column of categories, "none" is one more word.
NO_NUMBER = MISSING | {"none"}
# Every id that `plain_ids` may change has a match of this.
SUSPECT = r'(?i)\d[.,\x{a0}\x{202f}]\d|\de\+|^="|^(' + "|".join(map(re.escape, NO_NUMBER)) + ")$"
# Excel shows a number of twelve digits or more like this, and saves what it shows.
# C's %g keeps six digits too, from a million on.
ROUNDED = re.compile(r"(?i)\d([.,]\d{1,5})?e\+(1[1-9]|[2-9]\d)|\d[.,]\d{5}e\+(0[6-9]|10)")

_FORMULA = re.compile(r'="(.*)"')
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:[,\xa0\u202f]\d{3})+))(?:[.,]00?)?")
_EXPONENT = re.compile(r"\d(\.\d+)?[eE]\+\d\d")
_PUNCTUATED = re.compile(r"-?\d+([.,]\d+)+")

_related: ContextVar[Log | None] = ContextVar("related", default=None)


@contextmanager
def spelled_as(log: Log) -> Iterator[None]:
    """Files that are read inside belong with `log`, so their ids are judged together with its."""
    token = _related.set(log)
    try:
        yield
    finally:
        _related.reset(token)


def plain_ids(ids: list[str], role: str) -> list[str]:
    """A column's distinct ids as they were before an export respelled them; "" for no id."""
    log, known = _related.get(), set[str]()
    if log is not None and role in ("user", "item"):
        known.update((log.user_ids if role == "user" else log.item_ids).tolist())
    together = _plain_ids([*ids, *known.difference(ids)])
    return [text if text in known else plain for text, plain in zip(ids, together, strict=False)]


def _plain_ids(ids: list[str]) -> list[str]:
    ids = [found[1] if (found := _FORMULA.fullmatch(text)) else text for text in ids]
    words = [text for text in ids if not re.search(r"\d", text)]
    if len(words) == 1 < len(ids) and words[0].lower() in NO_NUMBER:
        ids[ids.index(words[0])] = ""
    plain = list(map(_whole_number, ids))
    changed = [new for old, new in zip(ids, plain, strict=True) if old != new]
    # Beside 1.5, 2.1.3 or 1.00, the point in 1.0 belongs to the id.
    is_own = any(map(_PUNCTUATED.fullmatch, plain)) or len(set(changed)) < len(changed)
    return ids if is_own else plain


def _whole_number(text: str) -> str:
    if found := _WHOLE.fullmatch(text):
        return re.sub(r"[^-\d]", "", found[1])
    if _EXPONENT.fullmatch(text) and not ROUNDED.fullmatch(text):
        number = Decimal(text)
        return str(int(number)) if number == int(number) else text
    return text
