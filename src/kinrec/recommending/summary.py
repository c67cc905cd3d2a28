"""The keys of a model's summary that kinrec reads again. It may have more."""

from typing import Any, Literal, NotRequired, TypedDict


class _Profile(TypedDict):
    source: str
    rows: int
    columns: dict[str, str]
    left_out: dict[str, int]
    notes: list[str]
    digest: str
    time_format: str | None
    events: int
    users: int
    items: int
    anonymous_orders: int
    new_users: int
    new_items: int
    repeat_share: float
    repeats: bool
    pairs: int
    merged_events: int
    positive_pairs: int
    ratings: int | None
    scale: list[float] | None
    positive_from: float | None
    first_time: str | None
    last_time: str | None


class _Holdout(TypedDict):
    split: Literal["time", "random"]
    models: dict[str, dict[str, float]]


class _ListsHoldout(_Holdout):
    users: int


class _RatingsHoldout(_Holdout):
    ratings: int


class _Probability(TypedDict):
    horizon_seconds: float | None


class _Rules(TypedDict, total=False):
    exclude: list[str]
    only: list[str]
    where: list[str]
    at_most: dict[str, int]
    sold_within: str
    rerank: int


class _Updates(TypedDict):
    count: int
    fitted_events: int
    added: int
    digests: list[str]
    formats: dict[str, str]


class Summary(TypedDict):
    task: Literal["ranking", "rating"]
    model: str
    settings: dict[str, Any]
    seed: int
    notes: list[str]
    log: _Profile
    holdout: _ListsHoldout | _RatingsHoldout | None
    probability: _Probability | None
    training: dict[str, Any] | None
    rules: _Rules
    updates: NotRequired[_Updates]
