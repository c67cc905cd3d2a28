"""What programs write in place of an empty cell, and in place of a whole number that is an id."""

from __future__ import annotations

import re
from decimal import Decimal

# In lower case, as R, pandas, databases and spreadsheets write them.
_ERRORS = {"#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}
MISSING = {"null", "na", "n/a", "nan", "nat", "<na>", "\\n", "?", "-"} | _ERRORS
# Among words, as in a column of categories, "none" is one more word.
NO_NUMBER = MISSING | {"none"}
# Every id that `plain_ids` may change has a match of this.
SUSPECT = r'(?i)\d[.,\x{a0}\x{202f}]\d|\de\+|^="|^(' + "|".join(map(re.escape, NO_NUMBER)) + ")$"
# Excel shows a number of twelve digits or more like this, and saves what it shows.
ROUNDED = re.compile(r"\d([.,]\d{1,5})?E\+(1[1-9]|[2-9]\d)")

_FORMULA = re.compile(r'="(.*)"')
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:[,\xa0\u202f]\d{3})+))(?:[.,]00?)?")
_EXPONENT = re.compile(r"\d(\.\d+)?[eE]\+\d\d")
_PUNCTUATED = re.compile(r"-?\d+([.,]\d+)+")


def plain_ids(ids: list[str]) -> list[str]:
    """A column's distinct ids as they were before an export respelled them; "" for no id."""
    ids = [found[1] if (found := _FORMULA.fullmatch(text)) else text for text in ids]
    words = [text for text in ids if not re.search(r"\d", text)]
    if len(words) == 1 < len(ids) and words[0].lower() in NO_NUMBER:
        ids[ids.index(words[0])] = ""
    plain = list(map(_whole_number, ids))
    # Beside 1.5 or 2.1.3, the point in 1.0 belongs to the id.
    return ids if any(map(_PUNCTUATED.fullmatch, plain)) else plain


def _whole_number(text: str) -> str:
    if found := _WHOLE.fullmatch(text):
        return re.sub(r"[^-\d]", "", found[1])
    if _EXPONENT.fullmatch(text) and not ROUNDED.fullmatch(text):
        number = Decimal(text)
        return str(int(number)) if number == int(number) else text
    return text
