"""The items' titles, from a log that has one in each row."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kinrec.data.attributes import Attributes
from kinrec.data.ids import Texts
from kinrec.data.log import Log
from kinrec.reading.cells import Cells, numbered


def with_titles(log: Log, cells: Cells, keep: np.ndarray) -> Log:
    written, codes = cells.distinct()
    texts, numbering = numbered(["", *(" ".join(text.split()) for text in written.tolist())])
    codes = numbering[codes[keep] + 1]
    usual = _most_frequent(log.items, codes, len(log.item_ids))
    log = replace(log, titles=Texts.of(texts.take(usual)))
    if log.times is None:
        return log
    # Models learn from the earliest, as a title from after a split must not reach training.
    times, starts = np.nan_to_num(log.times, nan=-np.inf), np.full(len(log.item_ids), np.inf)
    np.minimum.at(starts, log.items, times)
    is_first = (times == starts[log.items]) & (codes > 0)
    early = np.full(len(log.item_ids), len(texts))
    np.minimum.at(early, log.items[is_first], codes[is_first])
    early[early == len(texts)] = 0
    if not len(changed := np.flatnonzero(early != usual)):
        return log
    titles = Texts.of(texts.take(early[changed]))
    return replace(log, early_titles=Attributes(log.item_ids.subset(changed), (), titles))


def _most_frequent(items: np.ndarray, codes: np.ndarray, num_items: int) -> np.ndarray:
    """Each item's commonest code above 0, as shops also write remarks in that column."""
    pairs, uses = np.unique((items.astype(np.int64) << 32 | codes)[codes > 0], return_counts=True)
    pairs = pairs[np.argsort(-uses, kind="stable")]
    titled, firsts = np.unique(pairs >> 32, return_index=True)
    usual = np.zeros(num_items, np.int64)
    usual[titled] = pairs[firsts] & 0xFFFFFFFF
    return usual
