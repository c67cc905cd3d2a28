"""Ids and titles as text, in a form that can be memory-mapped."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from kinrec.kernels.rows import entries_of, offsets_of
from kinrec.runtime.stored import Stored

# A dict of all ids beats searching for each when a call asks for this share of them.
_BULK_SHARE = 1 / 256
# So few are decoded in some milliseconds, which every later request gains from.
_FEW_TEXTS = 60_000
# A call for so many is one of a batch, which will touch most of them.
_BATCH = 2000


def as_id(value: object) -> str:
    """Spell a Python value as an id: 42, 42.0 and "42" are the same one."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


@dataclass(frozen=True, eq=False)
class Texts(Stored):
    """A list of strings, kept as UTF-8 bytes and the offset at which each starts."""

    utf8: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        encoded = [text.encode() for text in texts]
        offsets = np.zeros(len(encoded) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)), out=offsets[1:])
        return cls(np.frombuffer(b"".join(encoded), np.uint8), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> str:
        utf8, offsets = self._views
        return str(utf8[offsets[index] : offsets[index + 1]], "utf-8")

    def tolist(self) -> list[str]:
        return self.array.tolist()

    def take(self, indices: np.ndarray) -> list[str]:
        is_request = len(indices) < _BATCH and len(self) > _FEW_TEXTS
        if is_request and "array" not in self.__dict__:
            return [self[index] for index in indices.tolist()]
        return self.array.take(indices).tolist()

    def take_or_empty(self, indices: np.ndarray) -> list[str]:
        """Index -1 gives the empty text."""
        texts = np.full(len(indices), "", object)
        texts[indices >= 0] = self.take(indices[indices >= 0])
        return texts.tolist()

    def subset(self, indices: np.ndarray) -> Self:
        """These, in this order. Index -1 gives the empty text."""
        if len(indices) == len(self) and (indices == np.arange(len(self))).all():
            return self
        offsets, places = entries_of(self.offsets, indices)
        return type(self)(self.utf8[places], offsets)

    def to_arrow(self) -> Any:
        import pyarrow as pa

        buffers = pa.py_buffer(self.offsets), pa.py_buffer(self.utf8)
        return pa.LargeStringArray.from_buffers(len(self), *buffers)

    @cached_property
    def _views(self) -> tuple[memoryview, memoryview]:
        return self.utf8.data, self.offsets.data

    @cached_property
    def array(self) -> np.ndarray:
        """All of them, as an array of objects."""
        utf8, spans = self.utf8.tobytes(), pairwise(self.offsets.tolist())
        if utf8.isascii():  # Offsets then count characters too.
            whole = utf8.decode()
            texts = [whole[start:stop] for start, stop in spans]
        else:
            texts = [utf8[start:stop].decode() for start, stop in spans]
        return np.array(texts, dtype=object)


class Ids(Texts):
    """Distinct ids in code point order, so that no result depends on the order of a log's rows."""

    def find(self, ids: Sequence[str]) -> np.ndarray:
        """The index of each id, or -1 for an unknown one."""
        size = len(self)
        if size > _FEW_TEXTS and len(ids) < _BULK_SHARE * size:
            return np.array([self._search(text) for text in ids], np.int32)
        indices = self._indices
        return np.array([indices.get(text, -1) for text in ids], np.int32)

    def union(self, others: Ids) -> Ids:
        from pyarrow.compute import sort_indices

        new = others.subset(np.flatnonzero(self.places(others) < 0))
        if not len(new):
            return self
        lengths = np.concatenate([np.diff(self.offsets), np.diff(new.offsets)])
        both = Ids(np.concatenate([self.utf8, new.utf8]), offsets_of(lengths))
        return both.subset(np.from_dlpack(sort_indices(both.to_arrow())).astype(np.int64))

    def places(self, others: Ids) -> np.ndarray:
        """As `find`, without decoding either."""
        from pyarrow.compute import index_in, indices_nonzero

        if others is self:
            return np.arange(len(self), dtype=np.int32)
        # Arrow's other ways to NumPy import pandas if it is there, which takes 0.2 s.
        found, places = index_in(others.to_arrow(), self.to_arrow()), np.full(len(others), -1, "i4")
        if found.null_count < len(found):
            known = np.from_dlpack(indices_nonzero(found.is_valid())).astype(np.int64)
            places[known] = np.from_dlpack(found.drop_null())
        return places

    def _search(self, text: str) -> int:
        index = bisect_left(self, text)
        return index if index < len(self) and self[index] == text else -1

    @cached_property
    def _indices(self) -> dict[str, int]:
        return dict(zip(self.tolist(), range(len(self)), strict=True))
