"""Byte strings by key, in the cache. SQLite makes it safe for several processes and for a kill."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from typing import TypeVar

from scenejax.runtime.cache import cache_entry
from scenejax.runtime.disk import disk_full

Result = TypeVar("Result")


class RowStore:
    """One named table. A damaged one starts again empty, and a read-only one keeps no new rows."""

    def __init__(self, name: str) -> None:
        self._path = cache_entry("features", f"{name}.sqlite")

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        query = f"SELECT key, value FROM rows WHERE key IN ({','.join('?' * len(keys))})"
        return self._transact(lambda database: dict(database.execute(query, keys))) or {}

    def put(self, rows: Mapping[bytes, bytes]) -> None:
        self._transact(lambda database: database.executemany("REPLACE INTO rows VALUES (?, ?)", rows.items()))

    def _transact(
        self, work: Callable[[sqlite3.Connection], Result], may_rebuild: bool = True
    ) -> Result | None:
        try:
            with closing(sqlite3.connect(self._path, timeout=600)) as database, database:
                database.execute("PRAGMA page_size = 16384")
                database.execute("CREATE TABLE IF NOT EXISTS rows (key BLOB PRIMARY KEY, value BLOB)")
                return work(database)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE):
                raise disk_full(self._path) from error
            return None
        except sqlite3.DatabaseError:
            with suppress(OSError):
                self._path.unlink()
            return self._transact(work, may_rebuild=False) if may_rebuild else None
