"""The record of every round and its state, and of what each tenant has used.

A round that has ended leaves a row, so that no retry runs it again. The states are:

uploading -> queued <-> running -> ready -> fetched, or at any point failed, cancelled or expired
"""

import time
from typing import NamedTuple

from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.limits import ProviderLimits
from veilmine_provider.storage.database import StateDatabase

UNFINISHED = ("uploading", "queued", "running")
# These have a file.
STORED = (*UNFINISHED, "ready")
STATES = (*STORED, "fetched", "failed", "cancelled", "expired")
_BY_NAME = "tenant = ? AND job_id = ? AND round = ?"

_DAY_SECONDS = 24 * 3600


class Round(NamedTuple):
    """A round is one request and its reply, as a row of the ledger at the time it was read."""

    number: int
    tenant: str
    job_id: bytes
    round: int
    privacy: str
    engine: str
    is_detached: bool
    sealing_key_id: bytes
    state: str
    batches: int
    request_bytes: int
    reply_bytes: int
    starts: int
    reruns: int
    seconds: float
    created_at: float
    changed_at: float
    failure_status: str | None
    failure: str | None

    @property
    def request_file(self) -> str:
        return f"{self.number}.request"

    @property
    def reply_file(self) -> str:
        """Each start has its own, since a killed server's worker may write on for a moment."""
        return f"{self.number}.reply{self.starts}"

    @property
    def label(self) -> dict[str, object]:
        """These fields name the round in the log and in listings."""
        return {"tenant": self.tenant, "job": self.job_id.hex(), "round": self.round}

    def kept_until(self, limits: ProviderLimits) -> float:
        """Return when an unfinished upload, or a reply that waits for its client, expires."""
        is_abandonable = self.state == "uploading" or not self.is_detached
        since = self.created_at if self.state == "uploading" else self.changed_at
        latest = since + limits.retention_seconds
        return min(latest, self.changed_at + limits.abandon_seconds) if is_abandonable else latest


class Usage(NamedTuple):
    """Usage is what a tenant has used in some days."""

    # Uploads that were begun, and those of them that became accepted rounds.
    begun: int = 0
    rounds: int = 0
    seconds: float = 0
    request_bytes: int = 0
    reply_bytes: int = 0


_USAGE_COLUMNS = ", ".join(Usage._fields)


class Ledger:
    """The ledger is the table of rounds. Every change of a round's state goes through `move`."""

    def __init__(self, database: StateDatabase) -> None:
        self._database, self.usage = database, UsageTable(database)
        self.transaction = database.transaction

    def find(self, tenant: str, name: wire.RoundName) -> Round | None:
        found = self._where(_BY_NAME, tenant, *_key(name))
        return found[0] if found else None

    def in_state(self, *states: str) -> list[Round]:
        return self._where(f"state IN ({_marks(states)})", *states)

    def count_by_state(self) -> dict[str, int]:
        counts = self._database.rows("SELECT state, count(*) FROM rounds GROUP BY state")
        return dict.fromkeys(STATES, 0) | dict(counts)

    def stored_bytes(self) -> dict[str, int]:
        """Return the size of each tenant's stored requests, replies and groups' sums."""
        query = (
            "SELECT tenant, sum(size) FROM ("
            " SELECT tenant, iif(state = 'ready', reply_bytes, request_bytes) AS size FROM rounds"
            f" WHERE state IN ({_marks(STORED)})"
            " UNION ALL SELECT tenant, length(total) FROM group_sums) GROUP BY tenant"
        )
        return dict(self._database.rows(query, *STORED))

    def begin(self, tenant: str, header: wire.RoundHeader, privacy: str, engine: str) -> Round:
        now = time.time()
        with self.transaction():
            self._database.change(
                "INSERT INTO rounds (tenant, job_id, round, privacy, engine, is_detached,"
                " sealing_key_id, created_at, changed_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(tenant, *_key(header.name), privacy, engine, header.is_detached),
                *(header.sealing_key_id, now, now),
            )
            self.usage.charge(tenant, Usage(begun=1))
            return self._where(_BY_NAME, tenant, *_key(header.name))[0]

    def move(self, round_: Round, state: str, **fields: object) -> Round | None:
        """Change a round's state and return it, or None if it has moved since it was read."""
        fields = {"state": state, "changed_at": time.time()} | fields
        settings = ", ".join(f"{name} = ?" for name in fields)
        with self.transaction():
            is_moved = self._database.change(
                f"UPDATE rounds SET {settings} WHERE number = ? AND state = ?",
                *(*fields.values(), round_.number, round_.state),
            )
            return self._where("number = ?", round_.number)[0] if is_moved else None

    def cancel(self, rounds: list[Round], reason: str) -> None:
        for each in rounds:
            self.move(each, "cancelled", failure_status="NOT_FOUND", failure=reason)

    def charge_time(self, round_: Round, seconds: float, reply_bytes: int) -> None:
        self._database.change(
            "UPDATE rounds SET seconds = ? WHERE number = ?", seconds, round_.number
        )
        self.usage.charge(round_.tenant, Usage(seconds=seconds, reply_bytes=reply_bytes))

    def forget_ended_before(self, moment: float) -> None:
        ended = STATES[len(STORED) :]
        self._database.change(
            f"DELETE FROM rounds WHERE state IN ({_marks(ended)}) AND changed_at < ?",
            *ended,
            moment,
        )

    def _where(self, condition: str, *values: object) -> list[Round]:
        query = f"SELECT {', '.join(Round._fields)} FROM rounds WHERE {condition} ORDER BY number"
        return [Round(*row) for row in self._database.rows(query, *values)]


class UsageTable:
    """This table adds up each tenant's usage by the day in UTC."""

    def __init__(self, database: StateDatabase) -> None:
        self._database = database

    def charge(self, tenant: str, amounts: Usage) -> None:
        """Add to today's usage. Call it in the transaction that moves the round, to count once."""
        sums = ", ".join(f"{column} = {column} + excluded.{column}" for column in Usage._fields)
        self._database.change(
            f"INSERT INTO usage (tenant, day, {_USAGE_COLUMNS}) VALUES (?, date(), ?, ?, ?, ?, ?)"
            f" ON CONFLICT (tenant, day) DO UPDATE SET {sums}",
            tenant,
            *amounts,
        )

    def today(self, tenant: str) -> Usage:
        query = f"SELECT {_USAGE_COLUMNS} FROM usage WHERE tenant = ? AND day = date()"
        return next((Usage(*row) for row in self._database.rows(query, tenant)), Usage())

    def totals(self, first_day: str = "0000", last_day: str = "9999") -> dict[str, Usage]:
        """Return each tenant's usage from the first day to the last, both included."""
        sums = ", ".join(f"sum({column})" for column in Usage._fields)
        query = f"SELECT tenant, {sums} FROM usage WHERE day BETWEEN ? AND ? GROUP BY tenant"
        rows = self._database.rows(query, first_day, last_day)
        return {tenant: Usage(*amounts) for tenant, *amounts in rows}


def seconds_until_tomorrow() -> float:
    return _DAY_SECONDS - time.time() % _DAY_SECONDS


def _key(name: wire.RoundName) -> tuple[bytes, int]:
    return name.job_id, name.round


def _marks(values: tuple[str, ...]) -> str:
    return ", ".join("?" * len(values))
