"""Tables of attributes, joined to a log by id."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kinrec.data.attributes import Attributes
from kinrec.data.ids import Ids, Texts
from kinrec.data.log import ANONYMOUS, Log
from kinrec.errors import KinrecError
from kinrec.reading.table import shown


def with_attributes(log: Log, role: str, attributes: Attributes, ids_read: Ids) -> Log:
    """`ids_read` are the role's ids before rare ones were dropped, which stay dropped."""
    listed = attributes.ids.tolist()
    was_read = ids_read.find(listed) >= 0
    if not was_read.any():
        column = log.reading.columns.get(role, f"{role}_id")
        raise KinrecError(
            f"No id in --{role}s is in the log: it has {_examples(attributes.ids)}, and the log has"
            f" {_examples(ids_read)}. Spell them alike, and name their column {column!r}."
        )
    ids = log.item_ids if role == "item" else log.user_ids
    in_log = ids.find(listed) >= 0
    lacking = sum(not text.startswith(ANONYMOUS) for text in ids.tolist()) - in_log.sum()
    notes = (
        *attributes.notes,
        f"{role.title()}s with attributes and no events, which are new: {np.sum(~was_read):,}.",
        f"{role.title()}s of the log without a row of attributes: {lacking:,}.",
    )
    if (was_read != in_log).any():
        attributes = _subset(attributes, np.flatnonzero(was_read == in_log))
    log = replace(log, reading=replace(log.reading, notes=log.reading.notes + notes))
    if role == "user":
        return replace(log, user_attributes=attributes)
    return replace(log, item_attributes=attributes, titles=_titles(log, attributes))


def _examples(ids: Ids) -> str:
    texts = [text for text in ids.tolist()[:3] if not text.startswith(ANONYMOUS)]
    return ", ".join(map(shown, texts)) or "none"


def _subset(attributes: Attributes, rows: np.ndarray) -> Attributes:
    return replace(
        attributes,
        ids=attributes.ids.subset(rows),
        columns=tuple(column.take(rows) for column in attributes.columns),
        titles=None if attributes.titles is None else attributes.titles.subset(rows),
    )


def _titles(log: Log, attributes: Attributes) -> Texts | None:
    if attributes.titles is None:
        return log.titles
    listed = [*attributes.titles.tolist(), ""]
    own = [""] * len(log.item_ids) if log.titles is None else log.titles.tolist()
    rows = attributes.ids.places(log.item_ids).tolist()
    return Texts.of(listed[row] or title for row, title in zip(rows, own, strict=True))
