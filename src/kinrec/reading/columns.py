"""Which column plays which role."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from kinrec.errors import KinrecError
from kinrec.reading.options import Options
from kinrec.reading.table import Table, Workspace, listed

_ID = "(id|no|nr|num|number|code|key|idx|index|uuid)"
_USER = (
    "(customer|cust|client|visitor|member|household|account|reviewer|buyer|shopper|person"
    "|profile|player|listener|reader|viewer|subscriber|student)"
)
_ITEM = (
    "(product|prod|stock|article|movie|film|book|song|track|video|game|anime|business|content"
    "|course|recipe|news|app|listing|offer|venue|joke)"
)
_GROUP = "(artist|album|variant|post|page|place|location)"
_EVENT = (
    "(event|invoice|order|transaction|trans|purchased?|sales?|review|rating|rated|click|view|visit"
    "|interaction|activity|play|watched|created|ordered|unix|unixreview|epoch)"
)
_ZONE = "(utc|gmt|s|ms|us|ns)?"
RATING_NAMES = "(user|item|book|movie|product|review|star)?(ratings?|stars)|overall|reviewscore"
COUNT_NAMES = (
    "(order|item|product|lineitem)?(quantity|qty)(ordered|sold)?|units(sold)?"
    "|(play|listen|view|click|purchase|event)?counts?|plays|listens|views|clicks|purchases"
)

# For each role, patterns for `plain_name`, the surest first.
ROLES = {
    "user": (f"user{_ID}|uid", "users?", _USER + _ID, _USER, f"(user|{_USER})(name|email)"),
    "item": (
        f"item{_ID}|iid",
        f"{_ITEM}{_ID}|(item|product|lineitem)?sku{_ID}?|asin|isbn(10|13)?",
        "items?",
        _ITEM,
        _GROUP + _ID,
        _GROUP,
        f"(item|{_ITEM}|{_GROUP})(name|title)",
    ),
    "time": (
        f"{_EVENT}?(timestamp|datetime|ts){_ZONE}",
        f"{_EVENT}?(date|at){_ZONE}|tdat",
        f"{_EVENT}?time{_ZONE}|epoch",
    ),
    "value": (f"{RATING_NAMES}|{COUNT_NAMES}", "value|weight|score"),
    "title": (
        f"(item|lineitem|{_ITEM}|{_GROUP})(name|title)",
        "title",
        "(item|product)?description",
    ),
    "order": (
        f"(order|invoice|basket|transaction|receipt){_ID}",
        "order|invoice|basket",
        f"(user)?session{_ID}?",
    ),
    "event": ("(event|action|interaction|behaviou?r)(type|name)?",),
}

# The names that surely are a table of attributes' id, the surest first.
ID_NAMES = {
    "user": (ROLES["user"][0], ROLES["user"][2], "id"),
    "item": (*ROLES["item"][:2], "id"),
}
_BARE_NAMES = {"user": f"users?|{_USER}", "item": f"items?|{_ITEM}"}

DATE = (
    r"([A-Za-z]{3,6}day, |[A-Z][a-z]{2}, )?"
    r"(\d{1,4}[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{1,4}([T ,].*)?"
    r"|[A-Za-z]{3,9} \d\d?, \d{4}.*|\d\d[A-Za-z]{3}\d{4}([: ].*)?|\d{4}年\d\d?月\d\d?日.*)"
)
_TIME = re.compile(rf"{DATE}|(19|20)\d\d[01]\d[0-3]\d|([3-9]|[12]\d)\d{{8}}(\d{{3}})*(\.\d+)?")
_UNSPLIT = re.compile(r".*[\t;].*|\d+ \d+.*")
_TIME_HINT = re.compile(r"(?i)date|time|_at$")
_NUMBER = re.compile(r"[-+]?\d[\d.,\s]*([eE][-+]?\d+)?")


def plain_name(name: str) -> str:
    """A name without case, punctuation, or a unit or type after it: `Time (ms)`, `item:token`."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"(?<=.)\(.*\)\s*$|:(token|float)$|[\W_]", "", name)


def best_named(names: list[str], role: str) -> list[int]:
    """The columns whose names fit a role best."""
    return _best_matches(names, ROLES[role])


def _best_matches(names: list[str], patterns: Iterable[str]) -> list[int]:
    plain = list(map(plain_name, names))
    for pattern in patterns:
        if found := [index for index, name in enumerate(plain) if re.fullmatch(pattern, name)]:
            return found
    return []


def column_names(table: Table, workspace: Workspace) -> list[str]:
    """What an option may call each column."""
    width = len(table.names or workspace.database.sql(table.query).columns)
    return table.names or [str(index + 1) for index in range(width)]


def choose_id(table: Table, options: Options, workspace: Workspace, log_column: str | None) -> int:
    """The id column of a table of attributes. The name that the log uses is the surest."""
    role, names = str(options.describes), column_names(table, workspace)
    if role in options.columns:
        return locate(role, options.columns[role], names, "id_column")
    patterns = [re.escape(plain_name(log_column))] if log_column else []
    found = _best_matches(names, [*patterns, *ID_NAMES[role], _BARE_NAMES[role]])
    # pandas writes its row numbers first, under no name.
    return found[0] if found else int(len(names) > 2 and not names[0])


def choose_title(table: Table, free: list[int]) -> int | None:
    *surest, description = ROLES["title"]
    patterns = [*surest, f"(full|display|user|{_USER})?name", description]
    found = _best_matches([table.name(index) for index in free], patterns)
    return min((free[index] for index in found), key=table.name, default=None)


def choose_columns(table: Table, options: Options, workspace: Workspace) -> dict[str, int]:
    """The index of the column for each role that has one."""
    rows = workspace.database.sql(f"SELECT COLUMNS(*)::VARCHAR FROM ({table.query}) LIMIT 200")
    names, given = column_names(table, workspace), options.columns
    chosen = {
        role: locate(role, wanted, names)
        for role, wanted in given.items()
        if role in ("user", "item") or str(wanted).casefold() != "none"
    }
    if len(set(chosen.values())) < len(chosen):
        flags = ", ".join(f"--{role}-column" for role in chosen)
        raise KinrecError(f"one column has two roles. Give a different one in each of {flags}.")
    sample = [] if table.names else rows.fetchall()
    for role in (role for role in ROLES if role not in given):
        free = [index for index in range(len(names)) if index not in chosen.values()]
        if table.names:
            found = _by_name(role, names, free, options)
        else:
            found = _by_content(role, sample, free)
        if len(found) == 1:
            chosen[role] = found[0]
        elif role == "user" and not found and _has_orders(table, options):
            workspace.notes.append("No column is plainly the user (--user-column).")
        elif role in ("user", "item") or (found and role in ("time", "value")):
            rivals = " and ".join(repr(names[index]) for index in found)
            cause = f"{rivals} both fit as" if found else "no column is plainly"
            raise _refusal(f"{cause} the {role}", role, names)
    if "user" not in chosen and "order" not in chosen:
        raise _refusal("no column is plainly the user", "user", names)
    for index, name in enumerate(names):
        if index in chosen.values() or "time" in chosen or "time" in given:
            continue
        if _TIME_HINT.search(name) or any(row[index] for row in sample):
            workspace.notes.append(f"Column {name} was not taken as the time (--time-column).")
    return {role: chosen[role] for role in ROLES if role in chosen}


def clock_beside(table: Table, columns: dict[str, int]) -> dict[str, int]:
    """The column that may hold the time of day for the chosen dates, under the role "clock"."""
    found = _best_matches(table.names or [], [f"{_EVENT}?time(ofday)?{_ZONE}"])
    is_free = "time" in columns and len(found) == 1 and found[0] not in columns.values()
    return {"clock": found[0]} if is_free else {}


def _has_orders(table: Table, options: Options) -> bool:
    if "order" in options.columns:
        return bool(table.names) and str(options.columns["order"]).casefold() != "none"
    return bool(best_named(table.names or [], "order"))


def locate(role: str, wanted: str | int, names: list[str], option: str | None = None) -> int:
    if isinstance(wanted, str):
        for spell in (str, str.casefold, plain_name):
            found = [index for index, name in enumerate(names) if spell(name) == spell(wanted)]
            if len(found) > 1:
                raise _refusal(f"several columns are named {wanted!r}", role, names, option)
            if found:
                return found[0]
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    raise _refusal(f"there is no column {wanted!r}", role, names, option)


def _by_name(role: str, names: list[str], free: list[int], options: Options) -> list[int]:
    found = [free[index] for index in best_named([names[index] for index in free], role)]
    if role == "value" and options.value_kind:
        pattern = RATING_NAMES if options.value_kind == "rating" else COUNT_NAMES
        return [
            index for index in found if re.fullmatch(pattern, plain_name(names[index]))
        ] or found
    return found


def _by_content(role: str, sample: list[tuple], free: list[int]) -> list[int]:
    """Without a header: the user, the item, then a value and a time in either order."""

    cells = {index: [row[index] for row in sample if row[index]] for index in free}
    filled = [index for index in free if cells[index]]

    def fitting(pattern: re.Pattern[str]) -> list[int]:
        # Half is enough, so that one bad cell is refused later and hides no column.
        return [
            index
            for index in filled
            if 2 * len(list(filter(pattern.fullmatch, cells[index]))) >= len(cells[index])
        ]

    if role == "user":
        is_unclear = (
            len(filled) > 4 or fitting(_TIME) == free[:1] or fitting(_UNSPLIT)[:1] == free[:1]
        )
        return [] if is_unclear else free[:1]
    if role == "item":
        return [index for index in free[:1] if index not in fitting(re.compile(DATE))]
    times = fitting(_TIME)  # They are no values, also where the time is switched off.
    return {"time": times, "value": [at for at in fitting(_NUMBER) if at not in times]}.get(
        role, []
    )


def _refusal(cause: str, role: str, names: list[str], option: str | None = None) -> KinrecError:
    option = option or f"--{role}-column" + ("" if role in ("user", "item") else ", or none")
    return KinrecError(
        f"{cause}. The columns are: {listed(names)}. Give a name or position in {option}."
    )
