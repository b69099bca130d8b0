"""Storing a round's request batch by batch, so that a repeated call changes nothing."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from veilmine_common import batch_file
from veilmine_common.errors import BusyError, NoSuchJobError, UnreachableError, malformed
from veilmine_common.protocol import transport
from veilmine_common.protocol.envelope import Direction, Opener, tampered
from veilmine_common.protocol.limits import MAX_BATCHES_PER_CALL
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.failures import no_such_job
from veilmine_provider.limits import ProviderLimits
from veilmine_provider.logs import log
from veilmine_provider.quotas import Quotas
from veilmine_provider.rounds.kinds import summarise
from veilmine_provider.storage.ledger import Round, Usage
from veilmine_provider.storage.store import Store


class Uploads:
    """The intake of requests: it checks batches, stores them, and queues whole rounds."""

    def __init__(self, store: Store, limits: ProviderLimits) -> None:
        self._store, self._ledger, self._quotas = store, store.ledger, Quotas(store, limits)
        self._lock = threading.Lock()
        self._being_written: set[tuple[str, bytes, int]] = set()
        self._arriving: Counter[str] = Counter()
        self.takes_new_rounds = True

    def take(self, tenant: str, header: wire.RoundHeader, batches: Sequence[wire.Batch]) -> bool:
        """Store the batches that are new, and tell whether they completed the request."""
        if not 0 < len(batches) <= MAX_BATCHES_PER_CALL:
            raise malformed("an upload has no batch, or too many")
        with self._exclusive(tenant, header.name):
            round_ = self._ledger.find(tenant, header.name)
            if round_ and (round_.state == "expired" or round_.failure_status == "NOT_FOUND"):
                raise NoSuchJobError(round_.failure) if round_.failure else no_such_job()
            if round_ and round_.state != "uploading":
                return False
            key = self._store.keyring.unwrap(header, is_new_round=not round_)
            opener = Opener(key, Direction.REQUEST, header.name.round)
            parts = [opener.open_alone(batch) for batch in batches]
            _check_order(batches)
            stored = round_.batches if round_ else 0
            if batches[0].index > stored:
                raise (
                    tampered(Direction.REQUEST, "has a batch missing") if round_ else no_such_job()
                )
            if not (fresh := batches[stored - batches[0].index :]):
                return False
            size, own = batch_file.size_of(fresh), round_.request_bytes if round_ else 0
            # What can never fit must not be told to wait for room.
            self._quotas.check_sizes(tenant, own + size)
            with self._room_for(tenant, size, own):
                return self._append(round_ or self._begin(tenant, header, parts[0]), header, fresh)

    def _begin(self, tenant: str, header: wire.RoundHeader, first_part: bytes) -> Round:
        """Enter a new round in the ledger, if its task can be run and the quotas allow it."""
        if not self.takes_new_rounds:
            raise UnreachableError("It is stopping.")
        summary = summarise(transport.parse(wire.RequestPart, first_part))
        sizes = summary.least_request_bytes, summary.least_reply_bytes
        self._quotas.check_sizes(tenant, *sizes)
        self._quotas.check_room_for_round(tenant, *sizes, summary.scratch_bytes)
        with self._ledger.transaction():
            # The key may have been replaced meanwhile, and must not go once the round exists.
            self._store.keyring.unwrap(header, is_new_round=True)
            self._quotas.check_day(tenant)
            self._quotas.check_queue(tenant)
            return self._ledger.begin(tenant, header, summary.kind, summary.engine)

    def _append(self, round_: Round, header: wire.RoundHeader, fresh: Sequence[wire.Batch]) -> bool:
        """Write the batches to disk and then to the ledger. Tell whether the request is whole."""
        blobs, offset, name = self._store.blobs, round_.request_bytes, round_.request_file
        path = blobs.path(name) if offset else blobs.create(name)
        # The wrapped job key lies in this file alone, and so is gone when the round has run.
        messages = fresh if offset else [header, *fresh]
        size = batch_file.write(path, offset, messages, durably=blobs.is_durable)
        is_whole = fresh[-1].last
        with self._ledger.transaction():
            if is_whole:
                self._quotas.check_queue(round_.tenant)
                self._ledger.usage.charge(round_.tenant, Usage(rounds=1, request_bytes=size))
            state, count = "queued" if is_whole else "uploading", round_.batches + len(fresh)
            if not self._ledger.move(round_, state, batches=count, request_bytes=size):
                raise no_such_job()
        if is_whole:
            log("accepted", **round_.label, privacy=round_.privacy, request_bytes=size)
        return is_whole

    @contextmanager
    def _room_for(self, tenant: str, size: int, own_bytes: int) -> Iterator[None]:
        """Hold room for bytes until the ledger counts them, so that no two calls take the same."""
        with self._lock:
            self._quotas.check_room(tenant, size + self._arriving[tenant], own_bytes)
            self._arriving[tenant] += size
        try:
            yield
        finally:
            with self._lock:
                self._arriving[tenant] -= size

    @contextmanager
    def _exclusive(self, tenant: str, name: wire.RoundName) -> Iterator[None]:
        """Let one call at a time write to a round, since a retry can overtake its original."""
        key = (tenant, name.job_id, name.round)
        with self._lock:
            if key in self._being_written:
                raise BusyError("It is still storing an earlier part of this job.", 0.2)
            self._being_written.add(key)
        try:
            yield
        finally:
            self._being_written.remove(key)


def _check_order(batches: Sequence[wire.Batch]) -> None:
    first = batches[0].index
    if any(batch.index != first + place for place, batch in enumerate(batches)):
        raise tampered(Direction.REQUEST, "has a batch missing, repeated or out of order")
    if any(batch.last for batch in batches[:-1]):
        raise tampered(Direction.REQUEST, "goes on after its end")
