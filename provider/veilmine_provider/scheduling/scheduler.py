"""Starting queued rounds in a fair order, and recording how they end."""

import logging
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from veilmine_common import batch_file
from veilmine_common.errors import BusyError
from veilmine_common.progress import Stage
from veilmine_provider.failures import FailureReport, NoRoomError
from veilmine_provider.limits import ProviderLimits
from veilmine_provider.logs import log
from veilmine_provider.quotas import Quotas
from veilmine_provider.scheduling.runner import Assignment, ProgressReport, RoundHandle, Runner
from veilmine_provider.storage.ledger import Round
from veilmine_provider.storage.store import Store

# How often a round is started again after losing its worker, or finding no room for its reply.
MAX_RERUNS = 2

_LEDGER_RETRY_SECONDS = 1


class Scheduler:
    """The scheduler gives each due round a runner and a thread.

    The ledger says what should run, so a restart or an operator's command needs no other channel.
    """

    def __init__(
        self, store: Store, limits: ProviderLimits, new_runner: Callable[[], Runner]
    ) -> None:
        self._store, self._ledger, self._limits = store, store.ledger, limits
        self._quotas = Quotas(store, limits)
        # A runner starts its process on first use. The last in the list was used last.
        self._idle, self._for_spark = [new_runner() for _ in range(limits.workers)], new_runner()
        self._runners = [*self._idle, self._for_spark]
        self._running: dict[int, tuple[Round, RoundHandle]] = {}
        self._last_served: dict[str, float] = {}
        self.starts_rounds = True
        # Why the ledger could not be written: by round, and under None for `reconcile`.
        self.write_errors: dict[int | None, sqlite3.Error] = {}
        # Notified whenever a round ends.
        self.changed = threading.Condition()

    @property
    def running_count(self) -> int:
        return len(self._running)

    def progress_of(self, round_: Round) -> ProgressReport:
        _, handle = self._running.get(round_.number, (None, None))
        return handle.latest if handle else (Stage.QUEUED, 0, 0)

    def reconcile(self) -> None:
        """Make what runs match the ledger, which a crash or another process may have changed."""
        with self.changed, self._recording_write_error(None):
            wanted = {each.number: each for each in self._ledger.in_state("running")}
            for number, (_, handle) in self._running.items():
                if not wanted.pop(number, None):
                    handle.stop.set()
            for orphan in wanted.values():
                self._ledger.move(orphan, "queued")
                log("recovered", **orphan.label)
            while self.starts_rounds and (chosen := self._choose()):
                self._start(chosen)

    def close(self, wait_seconds: float) -> None:
        """Stop all rounds. They stay accepted, and run again under the next server."""
        with self.changed:
            self.starts_rounds = False
            for _, handle in self._running.values():
                handle.stop.set()
            self.changed.wait_for(lambda: not self._running, wait_seconds)
        for runner in self._runners:
            runner.close()

    @contextmanager
    def _recording_write_error(self, number: int | None) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if number not in self.write_errors:
                log("cannot write the database", logging.ERROR, cause=str(error))
            self.write_errors[number] = error
            raise
        self.write_errors.pop(number, None)

    def _choose(self) -> Round | None:
        """Return the next round that is due, has room, and whose tenant has time left today."""
        now, usage = self._store.clock.now(), self._ledger.usage
        queued, running = self._ledger.in_state("queued"), [r for r, _ in self._running.values()]
        limits = {name: self._quotas.limits_of(name) for name in {each.tenant for each in queued}}
        workers_of = {
            tenant: own.workers_per_tenant
            for tenant, own in limits.items()
            if usage.today(tenant).seconds < own.worker_seconds_per_day
        }
        due = [
            each
            for each in queued
            if each.tenant in workers_of
            and (each.changed_at <= now or not each.reruns)
            and self._has_room(each, running)
        ]
        return next_round(due, running, self._last_served, self._limits.workers, workers_of)

    def _has_room(self, queued: Round, running: Sequence[Round]) -> bool:
        # Rounds that have waited for room start one at a time, or two would count on the same.
        if queued.needed_bytes and any(each.needed_bytes for each in running):
            return False
        try:
            self._quotas.check_room_for_reply(queued)
        except BusyError:
            return False
        return True

    def _start(self, queued: Round) -> None:
        if round_ := self._ledger.move(queued, "running", starts=queued.starts + 1):
            runner = self._for_spark if round_.engine == "spark" else self._idle.pop()
            self._running[round_.number] = round_, (handle := RoundHandle())
            self._last_served[round_.tenant] = time.monotonic()
            threading.Thread(target=self._run, args=(round_, runner, handle), daemon=True).start()

    def _run(self, round_: Round, runner: Runner, handle: RoundHandle) -> None:
        log("started", **round_.label, engine=round_.engine)
        started = time.monotonic()
        try:
            outcome = runner.run(self._assignment(round_), handle)
        except Exception as error:
            outcome = FailureReport.of(error)
        seconds = time.monotonic() - started
        while not self._release(round_, runner, handle, outcome, seconds):
            time.sleep(_LEDGER_RETRY_SECONDS)
        # Housekeeping does both again within a second, and reports what goes wrong.
        with suppress(OSError, sqlite3.Error):
            self._store.delete_unused_files()
            self.reconcile()

    def _assignment(self, round_: Round) -> Assignment:
        blobs = self._store.blobs
        request = blobs.path(round_.request_file)
        header = batch_file.read_header(request)
        return Assignment(
            self._store.keyring.unwrap(header),
            round_.round,
            request,
            batch_file.size_of([header]),
            round_.request_bytes,
            blobs.create(round_.reply_file),
            blobs.is_durable,
            self._quotas.share_of(round_.tenant, round_.request_bytes),
        )

    def _release(
        self,
        round_: Round,
        runner: Runner,
        handle: RoundHandle,
        outcome: int | FailureReport,
        seconds: float,
    ) -> bool:
        """Record a round's end and free its runner, or return False if the ledger is unwritable.

        The caller then tries again, as a finished reply is too costly to drop.
        """
        if isinstance(outcome, FailureReport):
            # On a full disk, half a reply may be what keeps the ledger from being written.
            with suppress(OSError):
                self._store.blobs.delete(round_.reply_file)
        with self.changed:
            try:
                with self._recording_write_error(round_.number), self._ledger.transaction():
                    outcome = self._within_share(round_, outcome)
                    state = self._record(round_, handle, outcome, seconds)
            except sqlite3.Error:
                return False
            del self._running[round_.number]
            if round_.engine != "spark":
                self._idle.append(runner)
            _log_end(round_, state, outcome, seconds)
            self.changed.notify_all()
        return True

    def _within_share(self, round_: Round, outcome: int | FailureReport) -> int | FailureReport:
        """Check a finished reply again, since the tenant may have stored more while it ran."""
        if isinstance(outcome, int):
            share = self._quotas.share_of(round_.tenant, round_.request_bytes)
            # A disk that cannot be asked is no reason to drop a reply.
            with suppress(OSError):
                if share.other_bytes and not share.fits(outcome, round_.request_bytes + outcome, 0):
                    return FailureReport.of(NoRoomError(outcome))
        return outcome

    def _record(
        self, round_: Round, handle: RoundHandle, outcome: int | FailureReport, seconds: float
    ) -> str:
        """Move the round to its next state, and return that.

        A start that the provider itself cut short costs the tenant nothing. Of a round that
        has to wait for room, the first whole run is the one that is charged.
        """
        ledger = self._ledger
        if isinstance(outcome, int):
            moved = ledger.move(round_, "ready", reply_bytes=outcome)
        elif handle.stop.is_set():
            moved = ledger.move(round_, "queued")
        elif outcome.retry_seconds is not None and round_.reruns < MAX_RERUNS:
            moved = ledger.move(
                round_,
                "queued",
                reruns=round_.reruns + 1,
                changed_at=ledger.clock.now() + outcome.retry_seconds,
                needed_bytes=outcome.needed_bytes or round_.needed_bytes,
            )
        else:
            status = outcome.status.name
            moved = ledger.move(round_, "failed", failure_status=status, failure=outcome.message)
        if not moved or moved.state != "queued" or moved.needed_bytes:
            charged = 0 if round_.needed_bytes else seconds
            ledger.charge_time(round_, charged, moved.reply_bytes if moved else 0)
        return moved.state if moved else "cancelled"


def next_round(
    queued: Sequence[Round],
    running: Sequence[Round],
    last_served: Mapping[str, float],
    workers: int,
    workers_of: Mapping[str, int],
) -> Round | None:
    """Choose the round to start, if a worker is free.

    It is that of the tenant with the fewest rounds running, and then with the longest wait for a
    turn.
    """
    if len(running) >= workers:
        return None
    busy = Counter(each.tenant for each in running)
    # One driver takes a whole cluster, so a second would wait for executors in vain.
    is_spark_free = all(each.engine != "spark" for each in running)
    return min(
        (
            each
            for each in queued
            if busy[each.tenant] < workers_of[each.tenant]
            and (is_spark_free or each.engine != "spark")
        ),
        key=lambda each: (busy[each.tenant], last_served.get(each.tenant, 0), each.number),
        default=None,
    )


def _log_end(round_: Round, state: str, outcome: int | FailureReport, seconds: float) -> None:
    fields = {**round_.label, "seconds": round(seconds, 3)}
    event = "queued again" if state == "queued" else state
    if isinstance(outcome, int):
        log(event, **fields, reply_bytes=outcome)
    elif state == "cancelled" or (state == "queued" and outcome.retry_seconds is None):
        log(event, **fields)
    else:
        level = logging.ERROR if outcome.cause else logging.WARNING
        log(event, level, **fields, reason=outcome.message, cause=outcome.cause)
