import pytest

from kinrec.reading import read


@pytest.fixture
def read_file(tmp_path):
    """Write text or bytes to a file and read it."""

    def write_and_read(content, name="log.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path, **options)

    return write_and_read


@pytest.fixture
def pairs():
    """A log's events as (user, item)."""
    return lambda log: list(
        zip(log.user_ids.take(log.users), log.item_ids.take(log.items), strict=True)
    )
