"""The ids in a request."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from kinrec.data.ids import Ids, as_id

Id = str | int | float
OneOrMany = Id | Iterable[Id]


def as_ids(values: OneOrMany | None) -> list[str]:
    if values is None:
        return []
    if type(values) is str:
        return [values]
    if isinstance(values, (str, bytes)) or not isinstance(values, Iterable):
        return [as_id(values)]
    return [value if type(value) is str else as_id(value) for value in values]


def find(ids: Ids, names: list[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each name's index or -1, and the names that have none."""
    indices = ids.find(names)
    listed = indices.tolist()
    if -1 not in listed:
        return indices, ()
    unknown = (name for name, index in zip(names, listed, strict=True) if index < 0)
    return indices, tuple(dict.fromkeys(unknown))
