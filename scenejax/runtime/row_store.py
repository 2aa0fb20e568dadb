"""Byte strings by key, in the cache. SQLite makes it safe for several processes and for a kill."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import TypeVar

from scenejax.runtime.cache import cache_folder

Result = TypeVar("Result")


class RowStore:
    """One named table. A damaged one starts again empty."""

    def __init__(self, name: str) -> None:
        self._path = cache_folder("features") / f"{name}.sqlite"

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        query = f"SELECT key, value FROM rows WHERE key IN ({','.join('?' * len(keys))})"
        return self._transact(lambda database: dict(database.execute(query, keys)))

    def put(self, rows: Mapping[bytes, bytes]) -> None:
        self._transact(lambda database: database.executemany("REPLACE INTO rows VALUES (?, ?)", rows.items()))

    def _transact(self, work: Callable[[sqlite3.Connection], Result], may_rebuild: bool = True) -> Result:
        try:
            with closing(sqlite3.connect(self._path, timeout=600)) as database, database:
                database.execute("PRAGMA page_size = 16384")
                database.execute("CREATE TABLE IF NOT EXISTS rows (key BLOB PRIMARY KEY, value BLOB)")
                return work(database)
        except sqlite3.OperationalError as error:
            raise OSError(f"Cannot use the cache {self._path}: {error}") from error
        except sqlite3.DatabaseError:
            if not may_rebuild:
                raise
            self._path.unlink(missing_ok=True)
            return self._transact(work, may_rebuild=False)
