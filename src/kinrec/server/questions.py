"""The bodies of requests, their limits, and how much work each one is."""

import math
from enum import Enum, auto
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    WithJsonSchema,
    model_validator,
)

from kinrec.data.ids import as_id

if TYPE_CHECKING:
    from kinrec.server.served import Served

MAX_BODY_BYTES = 1 << 20
MAX_K = 1000
MAX_HISTORY = 1000
MAX_RULE_ITEMS = 10_000
MAX_CONDITIONS = 20
MAX_TEXT = 1000
MAX_BATCH = 1000
MAX_BATCH_ROWS = 50_000
MAX_SPREAD_ROWS = 1000
MAX_PAIRS = 10_000
MAX_SEARCH = 100

# A list or a history up to this long takes about as much time as the shortest.
SHORT = 100


class Pace(Enum):
    """Instant work runs on the event loop. The others each have threads of their own."""

    INSTANT = auto()
    QUICK = auto()
    SLOW = auto()


def _id(value: Any) -> str:
    if type(value) is str:
        return value
    # A larger float may have lost digits, and would name someone else.
    if type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        return as_id(value)
    raise ValueError("An id is a string or an integer")


def _shape(history: Any) -> str | None:
    return {"list": "items", "dict": "ratings"}.get(type(history).__name__)


Id = Annotated[str, PlainValidator(_id), WithJsonSchema({"type": ["string", "integer"]})]
Length = Annotated[int, Field(ge=1, le=MAX_K)]
Text = Annotated[str, Field(max_length=MAX_TEXT)]
RuleItems = Annotated[list[Id], Field(max_length=MAX_RULE_ITEMS)]
Ratings = Annotated[dict[str, float], Field(max_length=MAX_HISTORY)]
History = Annotated[
    Annotated[list[Id], Field(max_length=MAX_HISTORY), Tag("items")]
    | Annotated[Ratings, Tag("ratings")],
    Discriminator(
        _shape,
        custom_error_type="history",
        custom_error_message="Give a list of items, or an object of items and their ratings",
    ),
]


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)

    def options(self) -> dict[str, Any]:
        """What was given, under the library's own keywords."""
        values = self.__dict__
        return {name: values[name] for name in self.model_fields_set if values[name] is not None}

    def pace(self, served: "Served") -> Pace:
        return Pace.QUICK


class _Ruled(Question):
    k: Length | None = None
    """The list's length; by default 10."""
    exclude: RuleItems | None = None
    """Items to leave out."""
    only: RuleItems | None = None
    """The items to choose among."""
    where: Annotated[list[Text], Field(max_length=MAX_CONDITIONS)] | None = None
    """Conditions on attributes, such as "category=tea|coffee" or "price<10"."""
    at_most: Annotated[dict[Text, Length], Field(max_length=MAX_CONDITIONS)] | None = None
    """For an attribute, how many items of a list may share a value."""
    sold_within: Text | None = None
    """Leave out items that nobody took in this last part of the log, such as "90d"."""
    rerank: Length | None = None
    """Keep the k least popular of this many best items."""


class _Listing(_Ruled):
    candidates: Annotated[list[Id], Field(max_length=MAX_K)] | None = None
    """Items to put in order; k is then all of them by default."""
    explain: bool = False
    """Give each item's reasons."""
    spread: bool = False
    """Give each score's standard deviation over drawn graphs."""
    explore: bool | Annotated[int, Field(ge=0, lt=2**31)] = False
    """Rank under a random drawn graph, or the one of this number."""


_PLAIN = {"user", "history", "basket", "k"}


class Recommend(_Listing):
    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "C001", "k": 5}]})

    user: Id | None = None
    """An unknown one gets popular items."""
    history: History | None = None
    """Items taken just now, or their ratings. They add to the user's stored ones."""
    basket: bool = True
    """Where the model learned from orders, take a history without a user as one basket."""

    def pace(self, served: "Served") -> Pace:
        if self.spread or self.explore is not False or self.user in served.heavy_users:
            return Pace.SLOW
        if max(self.k or 0, len(self.history or ())) > SHORT:
            return Pace.SLOW
        return Pace.INSTANT if served.is_instant and self.model_fields_set <= _PLAIN else Pace.QUICK


class Batch(_Listing):
    users: Annotated[list[Id], Field(min_length=1, max_length=MAX_BATCH)]

    @model_validator(mode="after")
    def _check_rows(self) -> Self:
        k = self.k or (10 if self.candidates is None else len(self.candidates))
        most = MAX_SPREAD_ROWS if self.spread else MAX_BATCH_ROWS
        if (rows := k * len(self.users)) > most:
            raise ValueError(
                f"users times k is {rows:,}, above the limit of {most:,}. Split the batch in"
                f" {math.ceil(rows / most)}"
            )
        return self

    def pace(self, served: "Served") -> Pace:
        return Pace.SLOW


class Similar(_Ruled):
    item: Id
    together: bool = False
    """List the items most often in one order with it."""


class Pair(Question):
    user: Id
    item: Id
    time: Annotated[str, Field(max_length=40)] | float | None = None
    """ISO 8601, or seconds since 1970."""


class Predict(Question):
    pairs: Annotated[list[Pair], Field(min_length=1, max_length=MAX_PAIRS)]
    history: Ratings | None = None
    """Ratings that the model has not seen. They count for every user asked about."""

    @model_validator(mode="after")
    def _check_rows(self) -> Self:
        rows = len({pair.user for pair in self.pairs}) * len(self.history or ())
        if rows > MAX_BATCH_ROWS:
            raise ValueError(
                f"users times history is {rows:,}, above the limit of {MAX_BATCH_ROWS:,}"
            )
        return self

    def pace(self, served: "Served") -> Pace:
        return Pace.SLOW if len(self.pairs) > SHORT else Pace.QUICK


class Search(Question):
    text: Annotated[str, Field(max_length=MAX_SEARCH)] = ""
    """Words that an id or a title must contain, in any case."""
    k: Annotated[int, Field(ge=1, le=SHORT)] = 10


class Items(Question):
    items: RuleItems


class User(Question):
    user: Id
