"""provider.db: its tables, its migrations, and the connection to it."""

import sqlite3
import threading
import time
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
_GROUPS = (
    """CREATE TABLE groups (
        id BLOB PRIMARY KEY,
        members INTEGER NOT NULL,
        step INTEGER NOT NULL,
        used_at REAL NOT NULL
    )""",
    """CREATE TABLE group_seats (
        group_id BLOB NOT NULL,
        seat INTEGER NOT NULL,
        tenant TEXT NOT NULL COLLATE NOCASE,
        entry BLOB NOT NULL,
        terms BLOB,
        next_terms BLOB,
        has_left INTEGER NOT NULL,
        PRIMARY KEY (group_id, seat)
    )""",
    """CREATE TABLE group_sums (
        group_id BLOB NOT NULL,
        step INTEGER NOT NULL,
        piece INTEGER NOT NULL,
        pieces INTEGER NOT NULL,
        width INTEGER NOT NULL,
        tenant TEXT NOT NULL COLLATE NOCASE,
        contributed BLOB NOT NULL,
        total BLOB NOT NULL,
        PRIMARY KEY (group_id, step, piece)
    )""",
)
_VERSION_3 = (
    # Counts a tenant's revocations and new invites, which orders the copies of its row.
    "ALTER TABLE tenants ADD COLUMN changes INTEGER NOT NULL DEFAULT 0",
    "UPDATE tenants SET changes = 1 WHERE token_hash IS NULL",
    """CREATE TABLE limits (
        tenant TEXT NOT NULL COLLATE NOCASE,
        name TEXT NOT NULL,
        value INTEGER NOT NULL,
        PRIMARY KEY (tenant, name)
    )""",
    # One row, which `latest` explains. Nothing that changes often may share its page.
    "CREATE TABLE provider (signing_key TEXT, generation INTEGER NOT NULL)",
    "INSERT INTO provider VALUES (NULL, 0)",
    # From here on, begun_at and changed_at are in the clock's running time. created_at is a date.
    "ALTER TABLE rounds ADD COLUMN begun_at REAL NOT NULL DEFAULT 0",
    "UPDATE rounds SET begun_at = min(created_at, unix_time()),"
    " changed_at = min(changed_at, unix_time())",
    # The size of a reply for which there was no room.
    "ALTER TABLE rounds ADD COLUMN needed_bytes INTEGER NOT NULL DEFAULT 0",
    """CREATE TABLE clock (
        seconds REAL NOT NULL,
        -- What turns the running time into the date that is believed.
        date_offset REAL NOT NULL,
        -- For how long the machine's clock has been ahead of that date; if behind, under 0.
        doubted_seconds REAL NOT NULL,
        -- The latest date that was ever believed.
        latest_date REAL NOT NULL
    )""",
    # Running time goes on from the last change, so a wrong clock at the upgrade expires nothing.
    """INSERT INTO clock VALUES (
        coalesce((SELECT max(changed_at) FROM rounds), unix_time()), 0, 0,
        coalesce((SELECT CAST(strftime('%s', max(day)) AS REAL) FROM usage), 0)
    )""",
    "CREATE INDEX usage_by_day ON usage (day)",
    *_GROUPS,
)
# The statements that lead to each version from the one before it. An empty database is version 0.
# To change the tables, add an entry: one that has been released never changes.
_MIGRATIONS = {2: _VERSION_2, 3: _VERSION_3}


class UnknownVersionError(Exception):
    """The database has a version that this code cannot read."""


class StateDatabase:
    """One SQLite connection that threads take turns on. Without a path it is in memory.

    One that is read-only is left at its version, and does not move the WAL into the file.
    """

    def __init__(self, path: Path | None, is_read_only: bool = False) -> None:
        self._lock = threading.RLock()
        name = f"{path.absolute().as_uri()}?mode=ro" if path and is_read_only else path
        self._connection = sqlite3.connect(
            name or ":memory:", isolation_level=None, check_same_thread=False, uri=is_read_only
        )
        self._connection.create_function("unix_time", 0, time.time)
        try:
            if self.version() not in (0, *_MIGRATIONS):
                raise UnknownVersionError
            if not is_read_only:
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

    def version(self) -> int:
        return int(self.rows("PRAGMA user_version")[0][0])

    def check(self) -> None:
        """Read every page and index, and raise if any is damaged."""
        if self.rows("PRAGMA integrity_check(1)") != [("ok",)]:
            raise sqlite3.DatabaseError("it is damaged")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _migrate(self) -> None:
        self.rows("PRAGMA journal_mode = WAL")
        # A commit must outlast a power cut too.
        self.rows("PRAGMA synchronous = FULL")
        # On macOS, only this empties the drive's own cache.
        self.rows("PRAGMA fullfsync = ON")
        for version, statements in _MIGRATIONS.items():
            if self.version() < version:
                self._upgrade(version, statements)

    def _upgrade(self, version: int, statements: tuple[str, ...]) -> None:
        with self.transaction():
            # Another process may have got there first.
            if self.version() < version:
                for statement in (*statements, f"PRAGMA user_version = {version}"):
                    self.change(statement)
