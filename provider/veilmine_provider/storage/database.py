"""provider.db: its tables, its migrations, and the connection to it."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_VERSION_2 = (
    """CREATE TABLE tenants (
        name TEXT PRIMARY KEY COLLATE NOCASE,
        -- SHA-256 of the token. NULL once revoked.
        token_hash BLOB UNIQUE,
        invited_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
    )""",
    """CREATE TABLE rounds (
        -- Never used twice, since it names the round's files.
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        tenant TEXT NOT NULL COLLATE NOCASE,
        job_id BLOB NOT NULL,
        round INTEGER NOT NULL,
        privacy TEXT NOT NULL,
        engine TEXT NOT NULL,
        is_detached INTEGER NOT NULL,
        sealing_key_id BLOB NOT NULL,
        state TEXT NOT NULL DEFAULT 'uploading',
        batches INTEGER NOT NULL DEFAULT 0,
        request_bytes INTEGER NOT NULL DEFAULT 0,
        reply_bytes INTEGER NOT NULL DEFAULT 0,
        starts INTEGER NOT NULL DEFAULT 0,
        reruns INTEGER NOT NULL DEFAULT 0,
        seconds REAL NOT NULL DEFAULT 0,
        created_at REAL NOT NULL,
        -- For a round that is queued, when it may start.
        changed_at REAL NOT NULL,
        failure_status TEXT,
        failure TEXT,
        UNIQUE (tenant, job_id, round)
    )""",
    "CREATE INDEX rounds_by_state ON rounds (state, changed_at)",
    """CREATE TABLE usage (
        tenant TEXT NOT NULL COLLATE NOCASE,
        -- In UTC, as 2026-01-31.
        day TEXT NOT NULL,
        begun INTEGER NOT NULL DEFAULT 0,
        rounds INTEGER NOT NULL DEFAULT 0,
        seconds REAL NOT NULL DEFAULT 0,
        request_bytes INTEGER NOT NULL DEFAULT 0,
        reply_bytes INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (tenant, day)
    )""",
)
# The statements that lead to each version from the one before it. An empty database is version 0.
# To change the tables, add an entry: one that has been released never changes.
_MIGRATIONS = {2: _VERSION_2}


class UnknownVersionError(Exception):
    """The database has a version that this code cannot read."""


class StateDatabase:
    """This is one SQLite connection that threads take turns on. Without a path it is in memory."""

    def __init__(self, path: Path | None) -> None:
        self._lock = threading.RLock()
        self._connection = sqlite3.connect(
            path or ":memory:", isolation_level=None, check_same_thread=False
        )
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._connection.execute(query, values).fetchall()

    def change(self, statement: str, *values: object) -> bool:
        """Run a statement, and tell whether it changed any row."""
        with self._lock:
            return self._connection.execute(statement, values).rowcount > 0

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep other threads and processes from writing. A nested one is part of the outer."""
        with self._lock:
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _migrate(self) -> None:
        if self._version() not in (0, *_MIGRATIONS):
            raise UnknownVersionError
        self.rows("PRAGMA journal_mode = WAL")
        # A commit must outlast a power cut too.
        self.rows("PRAGMA synchronous = FULL")
        # On macOS, only this empties the drive's own cache.
        self.rows("PRAGMA fullfsync = ON")
        for version, statements in _MIGRATIONS.items():
            if self._version() < version:
                self._upgrade(version, statements)

    def _upgrade(self, version: int, statements: tuple[str, ...]) -> None:
        with self.transaction():
            # Another process may have got there first.
            if self._version() < version:
                for statement in (*statements, f"PRAGMA user_version = {version}"):
                    self.change(statement)

    def _version(self) -> int:
        return int(self.rows("PRAGMA user_version")[0][0])
