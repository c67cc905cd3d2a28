"""The one form that every source takes, and the DuckDB database that it lives in."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from kinrec.errors import KinrecError
from kinrec.reading.faults import explain
from kinrec.runtime.threads import thread_count

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@dataclass(frozen=True)
class Table:
    """Rows whose columns have no roles yet.

    Attributes:
        query: SQL for the rows in the source's order, with columns named c0, c1 and so on.
        names: Each column's name; None for a source without a header.
        place: Where a row is, from its index, as a message says it.
        decimal_commas: Whether the format leaves room for 1.234 to mean 1234.
        decimal: The decimal mark that the first rows plainly use, if any.
    """

    query: str
    names: list[str] | None
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    decimal_commas: bool = False
    decimal: str | None = None

    def name(self, index: int) -> str:
        return (self.names and self.names[index]) or f"column {index + 1}"


@dataclass(frozen=True)
class Workspace:
    """A private database and scratch file, and the account of one reading so far."""

    database: DuckDBPyConnection
    copy: Path
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)

    def stage(self, content: bytes) -> str:
        """A scratch copy's path as SQL. DuckDB would take a user's path for a glob or a URL."""
        self.copy.write_bytes(content)
        return literal(str(self.copy))

    def leave_out(self, reason: str, rows: int) -> None:
        if rows:
            self.left_out[reason] = int(rows)


@contextmanager
def open_workspace() -> Iterator[Workspace]:
    import duckdb

    with TemporaryDirectory(prefix="kinrec-") as folder:
        config: dict = {
            "threads": thread_count(),
            "temp_directory": str(Path(folder, "spill")),
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "arrow_large_buffer_size": True,
        }
        with duckdb.connect(config=config) as database:
            database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            copy = Path(folder, "source")
            try:
                yield Workspace(database, copy)
            except duckdb.Error as error:
                raise KinrecError(explain(str(error).replace(str(copy), "..."))) from error
            except RuntimeError as error:
                # This is how DuckDB reports a Ctrl-C that arrives during a query.
                if str(error) == "Query interrupted":
                    raise KeyboardInterrupt from None
                raise


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def shown(text: object) -> str:
    """A cell as a message quotes it."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:40] + "...")


def listed(names: Sequence[str]) -> str:
    """Names as a message lists them."""
    return ", ".join(name[:40] for name in names[:60]) + (", ..." if len(names) > 60 else "")
