"""Files, data frames and sparse matrices, read into a `Log`, `Attributes` or `Pairs`."""

from kinrec.reading.attributes import read_attributes
from kinrec.reading.pairs import read_pairs
from kinrec.reading.reader import read
from kinrec.reading.spelling import spelled_as

__all__ = ["read", "read_attributes", "read_pairs", "spelled_as"]
