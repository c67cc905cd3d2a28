"""Tables of attributes with rows added, replaced or removed."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kinrec.data.attributes import Attribute, Attributes
from kinrec.data.ids import Ids, Texts
from kinrec.kernels.rows import Rows, offsets_of


def stacked(first: Attribute, second: Attribute) -> Attribute:
    """The rows of both. A value that differs only in case takes the spelling of `first`."""
    spellings = {text.lower(): text for text in second.values.tolist() + first.values.tolist()}
    values = Ids.of(sorted(spellings.values()))
    entries = np.concatenate(
        [
            values.find([spellings[text.lower()] for text in each.values.tolist()])[each.rows[1]]
            for each in (first, second)
        ]
    )
    lengths = np.concatenate([np.diff(each.rows.offsets) for each in (first, second)])
    rows = np.repeat(np.arange(len(lengths)), lengths)
    entries = np.sort(rows << 32 | entries).astype(np.uint32)
    numbers = np.concatenate([first.numbers, second.numbers])
    if first.kind == "number" != second.kind:  # A column with nothing in it has no kind.
        numbers = np.append(numbers, np.full(len(lengths) - len(numbers), np.nan))
    return replace(first, values=values, rows=Rows(offsets_of(lengths), entries), numbers=numbers)


def pruned(column: Attribute) -> Attribute:
    """Without the values that no row has."""
    used, entries = np.unique(column.rows.entries, return_inverse=True)
    rows = column.rows._replace(entries=entries.astype(np.uint32))
    return replace(column, values=column.values.subset(used), rows=rows)


def overlaid(stored: Attributes | None, given: Attributes) -> Attributes:
    """The cells of `given` stand. A column or title that it lacks stays as stored."""
    if stored is None:
        return given
    ids = stored.ids.union(given.ids)
    old, new = (table.ids.places(ids) for table in (stored, given))
    columns = {column.name: column.take(old) for column in stored.columns}
    rows = np.where(new >= 0, len(ids) + new, np.arange(len(ids)))
    for column in given.columns:
        before = columns.get(column.name) or column.take(np.full(len(ids), -1))
        columns[column.name] = pruned(stacked(before, column).take(rows))
    titles = first_titles(ids, (given.ids, given.titles), (stored.ids, stored.titles))
    return Attributes(ids, tuple(columns.values()), titles, stored.notes)


def without(table: Attributes, names: list[str]) -> Attributes | None:
    """Without these rows, the values that only they had, and notes, which may quote cells."""
    kept = np.setdiff1d(np.arange(len(table.ids)), table.ids.find(names))
    if not len(kept):
        return None
    return Attributes(
        table.ids.subset(kept),
        tuple(pruned(column.take(kept)) for column in table.columns),
        None if table.titles is None else table.titles.subset(kept),
    )


def first_titles(ids: Ids, *sources: tuple[Ids, Texts | None]) -> Texts | None:
    """For each of `ids`, its title in the first source that has one."""
    titles = None
    for own_ids, own in sources:
        if own is not None:
            found = own.take_or_empty(own_ids.places(ids))
            titles = [a or b for a, b in zip(titles or found, found, strict=True)]
    return None if titles is None else Texts.of(titles)


def same_rows(first: Attributes | None, second: Attributes | None) -> bool:
    def arrays(table: Attributes | None) -> list[np.ndarray]:
        if table is None:
            return []
        texts = [table.ids, table.titles or Texts.of([]), *(each.values for each in table.columns)]
        parts = [part for each in table.columns for part in (*each.rows, each.numbers)]
        return parts + [part for each in texts for part in (each.utf8, each.offsets)]

    ours, theirs = arrays(first), arrays(second)
    return len(ours) == len(theirs) and all(
        np.array_equal(*pair, equal_nan=True) for pair in zip(ours, theirs, strict=True)
    )
