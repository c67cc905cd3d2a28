"""Each question's answer: the recommender's table, in the shape of JSON."""

from collections.abc import Callable
from itertools import groupby, repeat
from operator import itemgetter
from typing import Annotated, Any, NotRequired

from fastapi import Depends, Request
from typing_extensions import TypedDict  # Pydantic refuses the standard one on Python 3.11.

from kinrec.errors import KinrecError
from kinrec.server import questions
from kinrec.server.browsing import Item
from kinrec.server.served import Served
from kinrec.tables.table import Table


def _current(request: Request) -> Served:
    return request.app.state.watcher.served


Current = Annotated[Served, Depends(_current)]
Answering = Callable[[Any, Served], Any]


class Entry(TypedDict):
    item: str
    score: float
    source: str
    title: NotRequired[str]
    probability: NotRequired[float]
    rating: NotRequired[float]
    spread: NotRequired[float]
    reasons: NotRequired[list[str]]


class Answer(TypedDict):
    """`version` names the one model that the whole answer came from."""

    unknown_users: list[str]
    unknown_items: list[str]
    version: str


class ItemList(Answer):
    """`source` is that of the first item, or "none" for an empty list."""

    items: list[Entry]
    source: str


class UserList(TypedDict):
    user: str
    items: list[Entry]
    source: str


class UserLists(Answer):
    lists: list[UserList]


class Prediction(TypedDict):
    user: str
    item: str
    rating: float
    source: str
    low: NotRequired[float]
    high: NotRequired[float]


class Predictions(Answer):
    predictions: list[Prediction]


class Found(Answer):
    items: list[Item]
    users: list[str]


class Described(Answer):
    items: list[Item]


class Taken(Described):
    count: int


def recommend(question: questions.Recommend, served: Current) -> ItemList:
    """The best items for a user, a history, or both."""
    options = question.options()
    if (user := options.pop("user", None)) is None and question.history is None:
        raise KinrecError('Give "user", "history" or both. For several users, /recommend/batch.')
    table = served.recommender.recommend(None if user is None else [user], **options)
    return _answer(served, table, _listed(_entries(table)))


def batch(question: questions.Batch, served: Current) -> UserLists:
    """A list for each user, in the order asked."""
    options = question.options()
    table = served.recommender.recommend(list(dict.fromkeys(options.pop("users"))), **options)
    rows = groupby(zip(table["user"], _entries(table), strict=True), itemgetter(0))
    own = {user: [entry for _, entry in group] for user, group in rows}
    lists = [{"user": user, **_listed(own.get(user, []))} for user in question.users]
    return _answer(served, table, {"lists": lists})


def similar(question: questions.Similar, served: Current) -> ItemList:
    """The items most like one item, or most often bought with it."""
    table = served.recommender.similar(**question.options())
    return _answer(served, table, _listed(_entries(table)))


def predict(question: questions.Predict, served: Current) -> Predictions:
    """A rating model's rating of each pair, with an 80% interval."""
    pairs = [(pair.user, pair.item, pair.time) for pair in question.pairs]
    table = served.recommender.predict(pairs, history=question.history or None)
    return _answer(served, table, {"predictions": list(table)})


def search(question: questions.Search, served: Current) -> Found:
    """Items by id or title, most popular first, and users by id."""
    items, users = served.browser.search(question.text, question.k)
    return _answer(served, Table({}), {"items": items, "users": users})


def items(question: questions.Items, served: Current) -> Described:
    """The titles and popularity of items."""
    found, unknown = served.browser.items(question.items)
    return _answer(served, Table({}, unknown_items=unknown), {"items": found})


def history(question: questions.User, served: Current) -> Taken:
    """How many items a user has taken, and the latest 100 of them."""
    taken, count, unknown = served.browser.history(question.user, questions.SHORT)
    return _answer(served, Table({}, unknown_users=unknown), {"items": taken, "count": count})


ROUTES: dict[str, Answering] = {
    "/recommend": recommend,
    "/recommend/batch": batch,
    "/similar": similar,
    "/predict": predict,
    "/search": search,
    "/items": items,
    "/history": history,
}


def _entries(table: Table) -> list[dict[str, Any]]:
    names, columns, reasons = [], [], []
    for name in table.columns:
        if name.startswith("because_"):
            reasons.append(table[name])
        elif name not in ("user", "rank"):
            names.append(name)
            columns.append(table[name])
    if reasons:
        names.append("reasons")
        columns.append([list(filter(None, row)) for row in zip(*reasons, strict=True)])
    # A comprehension, unlike list(), lets other requests have the GIL during a large batch.
    return [dict(row) for row in map(zip, repeat(names), zip(*columns, strict=True))]


def _listed(entries: list[dict[str, Any]]) -> dict[str, Any]:
    return {"items": entries, "source": entries[0]["source"] if entries else "none"}


def _answer(served: Served, table: Table, parts: dict[str, Any]) -> Any:
    parts["unknown_users"], parts["unknown_items"] = table.unknown_users, table.unknown_items
    parts["version"] = served.version
    return parts
