"""Sizes past which a source is refused."""

from kinrec.errors import KinrecError

MAX_ROWS = 2**31 - 1
MAX_ID_LENGTH = 4096
MAX_LINE_BYTES = 2**21
MAX_FILE_BYTES = 2**33
MAX_EXPANSION = 200

# Small files may be as repetitive as they like.
_FREE_BYTES = 2**26


def max_unpacked_bytes(packed_bytes: int) -> int:
    return min(max(_FREE_BYTES, MAX_EXPANSION * packed_bytes), MAX_FILE_BYTES)


def check_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise KinrecError(f"it has over {MAX_ROWS:,} rows. Give a part of it.")
