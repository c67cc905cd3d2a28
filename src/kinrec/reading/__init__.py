"""Files, data frames and sparse matrices, read into a `Log`."""

from kinrec.reading.reader import read

__all__ = ["read"]
