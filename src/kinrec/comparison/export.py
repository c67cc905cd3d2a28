"""The parts of a split as tables, so that another system can be fitted on the same events."""

from __future__ import annotations

from typing import Any

import numpy as np

from kinrec.comparison.parts import parts
from kinrec.comparison.plan import labelled_models
from kinrec.data.log import Log
from kinrec.reading import read
from kinrec.runtime.run import Run
from kinrec.tables.table import Column, Table


def split(
    log: Any, *, task: str = "ranking", split: str | None = None, seed: int = 0
) -> tuple[Table, Table]:
    """The training and the test events that `kinrec.evaluate` uses under the same arguments."""
    part = next(parts(read(log), labelled_models([], task)[1], split, Run(seed).seed))
    return _events(part.train), _events(part.test)


def _events(log: Log) -> Table:
    """Under names that the reader knows. An order without a customer has an empty user."""
    named = np.where(log.users < log.num_named_users, log.users, -1)
    columns: dict[str, Column] = {
        "user": log.user_ids.take_or_empty(named),
        "item": log.item_ids.take(log.items),
    }
    if log.times is not None:
        unit = "us" if np.any(log.times % 1 > 0) else "s"
        moments = np.round(log.times * 1e6).astype("datetime64[us]").astype(f"datetime64[{unit}]")
        columns["time"] = np.where(np.isnat(moments), "", moments.astype(str)).tolist()
    if log.values is not None:
        name, values = ("quantity", log.values) if log.ratings is None else ("rating", log.ratings)
        whole = np.all((values % 1 == 0) & (np.abs(values) < 2**53))
        columns[name] = values.astype(np.int64) if whole else values
    if log.orders is not None:
        columns["order"] = [f"o{order:x}" if order else "" for order in log.orders.tolist()]
    if log.types is not None:
        columns["event"] = np.array(log.type_names, object)[log.types].tolist()
    if log.titles is not None:
        columns["title"] = log.titles.take(log.items)
    return Table(columns)
