"""Query a profiler's SQLite file without changing it."""

import itertools
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from wavesmith.tools.base import call, settings, store
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.trace.files.source import Source
from wavesmith.tools.trace.files.table import Table

_ROWS_PER_BATCH = 20_000


class Database:
    def __init__(self, connection: sqlite3.Connection, *, cut_short: bool) -> None:
        self._connection = connection
        self.damaged = cut_short
        """Some rows could not be read."""
        # Without this, SQLite refuses a file that is shorter than its header says. Nothing is written.
        connection.execute("PRAGMA writable_schema = ON")
        listed = connection.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        self.names = sorted(str(name).lower() for (name,) in listed)

    def has(self, *names: str) -> bool:
        return all(name.lower() in self.names for name in names)

    def has_column(self, table: str, column: str) -> bool:
        query = "SELECT 1 FROM pragma_table_info(?) WHERE name = ? COLLATE NOCASE"
        return self._connection.execute(query, (table, column)).fetchone() is not None

    def column(self, table: str, *names: str, absent: str = "NULL") -> str:
        """For a query: the first of these columns that this version of the schema has."""
        return next((name for name in names if self.has_column(table, name)), absent)

    def tables(self, query: str, *needs: str) -> Iterator[Table]:
        """Batches of rows; none if a table that the query `needs` is absent."""
        if not self.has(*needs):
            return
        cursor = self._connection.cursor()
        found = self._until_damage(cursor, query)
        while rows := list(itertools.islice(found, _ROWS_PER_BATCH)):
            call.check_cancelled()
            yield Table([column[0] for column in cursor.description], rows)

    def _until_damage(self, cursor: sqlite3.Cursor, query: str) -> Iterator[tuple[object, ...]]:
        try:
            yield from cursor.execute(query)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_CORRUPT:
                raise
            self.damaged = True


def is_database(source: Source) -> bool:
    return source.raw_head.startswith(b"SQLite format 3\0")


@contextmanager
def connect(source: Source) -> Iterator[Database]:
    with _plain_file(source) as (path, mode):
        try:
            with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as connection:
                connection.text_factory = lambda content: content.decode(errors="replace")
                connection.set_progress_handler(call.current().cancelled.is_set, 100_000)
                yield Database(connection, cut_short=path.stat().st_size < _stated_size(source.raw_head))
        except sqlite3.Error as error:
            call.check_cancelled()
            remedy = (
                "Give the database as the profiler wrote it, or a CSV of kernel names and durations."
                if str(error).startswith("no such")
                else "If it is truncated, copy it again or try `sqlite3 FILE .recover`."
            )
            raise WavesmithError(f"The database {source.path} cannot be read: {error}. {remedy}") from error


def _stated_size(header: bytes) -> int:
    """The page size times the page count."""
    return int.from_bytes(header[16:18]) * int.from_bytes(header[28:32])


@contextmanager
def _plain_file(source: Source) -> Iterator[tuple[Path, str]]:
    """Reading a write-ahead log in place would leave files beside the user's, so that case works on a copy too."""
    log = source.path.with_name(source.path.name + "-wal")
    logged = log.is_file() and not log.is_symlink()
    if not (source.compressed or logged):
        yield source.path, "immutable=1"
        return
    with store.scratch_folder(settings.cache() / "traces") as folder:
        with (folder / "copy").open("wb") as copy:
            copy.writelines(source.raw_chunks())
        if logged:
            shutil.copyfile(log, folder / "copy-wal")
        yield folder / "copy", "mode=rw"
