"""The record of every round and its state, and of what each tenant has used.

A round that has ended leaves a row, so that no retry runs it again. The states are:

uploading -> queued <-> running -> ready -> fetched, or at any point failed, cancelled or expired
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.limits import ProviderLimits
from veilmine_provider.storage.clock import Clock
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
    # A date, to show. The next two are in the clock's running time.
    created_at: float
    begun_at: float
    changed_at: float
    failure_status: str | None
    failure: str | None
    # The size of a reply for which there was no room. A queued round waits until there is.
    needed_bytes: int

    @property
    def request_file(self) -> str:
        return f"{self.number}.request"

    @property
    def reply_file(self) -> str:
        """A name for each start, since a killed server's worker may write on for a moment."""
        return f"{self.number}.reply{self.starts}"

    @property
    def label(self) -> dict[str, object]:
        """The fields that name the round in the log and in listings."""
        return {"tenant": self.tenant, "job": self.job_id.hex(), "round": self.round}

    def kept_until(self, limits: ProviderLimits) -> float:
        """Return when an unfinished upload, or a round that waits for its client, expires."""
        is_abandonable = self.state == "uploading" or not self.is_detached
        since = self.begun_at if self.state == "uploading" else self.changed_at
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
        self._database, self.clock = database, Clock(database)
        self.usage = UsageTable(database, self.clock)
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
        now = self.clock.now()
        with self.transaction():
            self._database.change(
                "INSERT INTO rounds (tenant, job_id, round, privacy, engine, is_detached,"
                " sealing_key_id, created_at, begun_at, changed_at)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(tenant, *_key(header.name), privacy, engine, header.is_detached),
                *(header.sealing_key_id, self.clock.date(), now, now),
            )
            self.usage.charge(tenant, Usage(begun=1))
            return self._where(_BY_NAME, tenant, *_key(header.name))[0]

    def move(self, round_: Round, state: str, **fields: object) -> Round | None:
        """Change a round's state and return it, or None if it has moved since it was read."""
        fields = {"state": state, "changed_at": self.clock.now()} | fields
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

    def cancel_revoked(self, tenant: str) -> None:
        """End a revoked tenant's unfinished rounds. Its replies stay, for a new invite."""
        own = self._where(f"tenant = ? AND state IN ({_marks(UNFINISHED)})", tenant, *UNFINISHED)
        self.cancel(own, "The job was cancelled when the invite was revoked.")

    def take_over(self, other: "Ledger") -> None:
        """Add the rounds and the usage of another copy of this ledger. Its rounds replace ours."""
        columns, marks = ", ".join(Round._fields), _marks(Round._fields)
        with self.transaction():
            for each in other.in_state(*STATES):
                self._database.change(
                    f"INSERT OR REPLACE INTO rounds ({columns}) VALUES ({marks})", *each
                )
            self.usage.take_over(other.usage)

    def charge_time(self, round_: Round, seconds: float, reply_bytes: int) -> None:
        self._database.change(
            "UPDATE rounds SET seconds = seconds + ? WHERE number = ?", seconds, round_.number
        )
        self.usage.charge(round_.tenant, Usage(seconds=seconds, reply_bytes=reply_bytes))

    def forget_ended(self, after_seconds: int, by_tenant: Mapping[str, int]) -> None:
        """Delete the rows of rounds that ended this long ago. Some tenants have their own time."""
        ended, now, own = STATES[len(STORED) :], self.clock.now(), tuple(by_tenant)
        delete = f"DELETE FROM rounds WHERE state IN ({_marks(ended)}) AND changed_at < ?"
        self._database.change(
            f"{delete} AND tenant NOT IN ({_marks(own)})", *ended, now - after_seconds, *own
        )
        for tenant, seconds in by_tenant.items():
            self._database.change(f"{delete} AND tenant = ?", *ended, now - seconds, tenant)

    def _where(self, condition: str, *values: object) -> list[Round]:
        query = f"SELECT {', '.join(Round._fields)} FROM rounds WHERE {condition} ORDER BY number"
        return [Round(*row) for row in self._database.rows(query, *values)]


class UsageTable:
    """A table that adds up each tenant's usage by the day in UTC."""

    def __init__(self, database: StateDatabase, clock: Clock) -> None:
        self._database, self._clock = database, clock

    def charge(self, tenant: str, amounts: Usage) -> None:
        """Add to today's usage. Call it in the transaction that moves the round, to count once."""
        self._combine(tenant, _day_of(self._clock.date()), amounts, "{0} + excluded.{0}")

    def today(self, tenant: str) -> Usage:
        query = f"SELECT {_USAGE_COLUMNS} FROM usage WHERE tenant = ? AND day = ?"
        rows = self._database.rows(query, tenant, _day_of(self._clock.date()))
        return next((Usage(*row) for row in rows), Usage())

    def seconds_until_tomorrow(self) -> float:
        return _DAY_SECONDS - self._clock.date() % _DAY_SECONDS

    def redate_future(self) -> None:
        """Move to today what was charged to a later day, while the machine's clock was ahead."""
        if (latest := self._clock.latest_possible_date()) is None:
            return
        today = _day_of(latest)
        with self._database.transaction():
            for tenant, _, *amounts in self._after(today):
                self._combine(tenant, today, Usage(*amounts), "{0} + excluded.{0}")
            self._database.change("DELETE FROM usage WHERE day > ?", today)

    def take_over(self, other: "UsageTable") -> None:
        # A day's figures only grow, so the larger of two copies is the later.
        for tenant, day, *amounts in other._after(""):
            self._combine(tenant, day, Usage(*amounts), "max({0}, excluded.{0})")

    def totals(self, first_day: str = "0000", last_day: str = "9999") -> dict[str, Usage]:
        """Return each tenant's usage from the first day to the last, both included."""
        sums = ", ".join(f"sum({column})" for column in Usage._fields)
        query = f"SELECT tenant, {sums} FROM usage WHERE day BETWEEN ? AND ? GROUP BY tenant"
        rows = self._database.rows(query, first_day, last_day)
        return {tenant: Usage(*amounts) for tenant, *amounts in rows}

    def _after(self, day: str) -> list[Any]:
        query = f"SELECT tenant, day, {_USAGE_COLUMNS} FROM usage WHERE day > ?"
        return self._database.rows(query, day)

    def _combine(self, tenant: str, day: str, amounts: Usage, formula: str) -> None:
        """Enter a day's amounts. If it has some, the formula gives each column's new value."""
        settings = ", ".join(f"{column} = {formula.format(column)}" for column in Usage._fields)
        self._database.change(
            f"INSERT INTO usage (tenant, day, {_USAGE_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
            f" ON CONFLICT (tenant, day) DO UPDATE SET {settings}",
            *(tenant, day, *amounts),
        )


def _day_of(date: float) -> str:
    return datetime.fromtimestamp(date, UTC).date().isoformat()


def _key(name: wire.RoundName) -> tuple[bytes, int]:
    return name.job_id, name.round


def _marks(values: tuple[str, ...]) -> str:
    return ", ".join("?" * len(values))
