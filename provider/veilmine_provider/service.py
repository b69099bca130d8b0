"""The calls of mining.proto. Each is given the tenant that the gate admitted."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import grpc

from veilmine_common import batch_file
from veilmine_common.errors import BusyError, NoSuchJobError, ProtocolError, UnreachableError
from veilmine_common.protocol import transport
from veilmine_common.protocol.envelope import Direction, Opener, tampered
from veilmine_common.protocol.limits import MAX_BATCHES_PER_CALL, PART_BYTES, ProviderLimits
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.failures import cannot_write
from veilmine_provider.logs import log
from veilmine_provider.quotas import Quotas
from veilmine_provider.rounds.kinds import summarise
from veilmine_provider.scheduling.scheduler import Scheduler
from veilmine_provider.storage.ledger import UNFINISHED, Round, Usage
from veilmine_provider.storage.store import Store

# MERGED: Taking in a round's request, batch by batch, so that a repeated call changes nothing.


def no_such_job() -> NoSuchJobError:
    return NoSuchJobError("It does not hold this job, which may have expired. Send it again.")


class Uploads:
    def __init__(self, store: Store, limits: ProviderLimits) -> None:
        self._store, self._ledger, self._quotas = store, store.ledger, Quotas(store, limits)
        self._lock = threading.Lock()
        self._being_written: set[tuple[str, bytes, int]] = set()
        self.takes_new_rounds = True

    def take(self, tenant: str, header: wire.RoundHeader, batches: Sequence[wire.Batch]) -> bool:
        """Whether this call completed the request."""
        if not 0 < len(batches) <= MAX_BATCHES_PER_CALL:
            raise transport.malformed("an upload has no batch, or too many")
        with self._exclusive(tenant, header.name):
            round_ = self._ledger.find(tenant, header.name)
            if round_ and round_.state in ("cancelled", "expired"):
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
            size = batch_file.size_of(fresh)
            # What can never fit must not be told to wait for room.
            self._quotas.check_sizes(size + (round_.request_bytes if round_ else 0))
            self._quotas.check_room(tenant, size)
            return self._append(round_ or self._begin(tenant, header, parts[0]), header, fresh)

    def _begin(self, tenant: str, header: wire.RoundHeader, first_part: bytes) -> Round:
        if not self.takes_new_rounds:
            raise UnreachableError("It is stopping.")
        summary = summarise(transport.parse(wire.RequestPart, first_part))
        self._quotas.check_sizes(summary.least_request_bytes, summary.least_reply_bytes)
        with self._ledger.transaction():
            # The key may have been replaced meanwhile, and must not go once the round exists.
            self._store.keyring.unwrap(header, is_new_round=True)
            self._quotas.check_day(tenant)
            self._quotas.check_queue(tenant)
            return self._ledger.begin(tenant, header, summary.privacy, summary.engine)

    def _append(self, round_: Round, header: wire.RoundHeader, fresh: Sequence[wire.Batch]) -> bool:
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
    def _exclusive(self, tenant: str, name: wire.RoundName) -> Iterator[None]:
        """A retry can arrive while the call that it repeats is still being served."""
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


_WATCH_SECONDS = 0.25


class MiningService:
    def __init__(self, store: Store, limits: ProviderLimits, scheduler: Scheduler) -> None:
        self._store, self._limits, self._scheduler = store, limits, scheduler
        self.uploads = Uploads(store, limits)

    def get_sealing_key(
        self, tenant: str, request: wire.GetSealingKeyRequest
    ) -> wire.GetSealingKeyResponse:
        if request.protocol_version != transport.PROTOCOL_VERSION:
            raise ProtocolError(
                f"The client speaks protocol version {request.protocol_version}, and the "
                f"provider version {transport.PROTOCOL_VERSION}. Upgrade the older one."
            )
        return self._store.keyring.newest().announcement

    def upload(self, tenant: str, request: wire.UploadRequest) -> wire.UploadResponse:
        if self.uploads.take(tenant, request.header, request.batches):
            # The round is accepted whatever happens now, and the janitor would start it too.
            with suppress(sqlite3.Error):
                self._scheduler.reconcile()
        return wire.UploadResponse()

    def watch_round(self, tenant: str, request: wire.WatchRoundRequest) -> wire.WatchRoundResponse:
        changed, deadline = self._scheduler.changed, time.monotonic() + _WATCH_SECONDS
        with changed:
            round_ = self._find(tenant, request.name)
            while round_.state in ("queued", "running"):
                if not changed.wait(deadline - time.monotonic()):
                    # A client must not be told to wait for a round that cannot move.
                    for error in self._scheduler.write_errors.values():
                        raise cannot_write(error)
                    stage, done, total = self._scheduler.progress_of(round_)
                    progress = wire.Progress(
                        stage=transport.WIRE_STAGES[stage], done=done, total=total
                    )
                    return wire.WatchRoundResponse(progress=progress)
                round_ = self._find(tenant, request.name)
        if round_.state == "ready":
            return wire.WatchRoundResponse(ready_until=int(round_.kept_until(self._limits)))
        if not round_.failure_status:
            raise no_such_job()
        status = grpc.StatusCode[round_.failure_status].value[0]
        failure = wire.Failure(status=status, message=round_.failure or "")
        return wire.WatchRoundResponse(failure=failure)

    def download(self, tenant: str, request: wire.DownloadRequest) -> wire.DownloadResponse:
        round_ = self._find(tenant, request.name)
        if round_.state != "ready":
            raise no_such_job()
        response = wire.DownloadResponse(cursor=request.cursor)
        if request.cursor >= round_.reply_bytes:
            return response
        path = self._store.blobs.path(round_.reply_file)
        for batch in batch_file.read_batches(path, request.cursor):
            response.batches.append(batch)
            response.cursor += batch_file.size_of([batch])
            is_large = response.cursor - request.cursor >= PART_BYTES
            if is_large or len(response.batches) == MAX_BATCHES_PER_CALL:
                break
        return response

    def end_round(self, tenant: str, request: wire.EndRoundRequest) -> wire.EndRoundResponse:
        ledger = self._store.ledger
        with ledger.transaction():
            round_ = self._find(tenant, request.name)
            if round_.state == "ready":
                ledger.move(round_, "fetched")
            elif round_.state in UNFINISHED:
                ledger.cancel([round_], "The job was cancelled.")
        if round_.state in (*UNFINISHED, "ready"):
            log("ended by its client", **round_.label, state=round_.state)
        self._scheduler.reconcile()
        self._store.delete_unused_files()
        return wire.EndRoundResponse()

    def _find(self, tenant: str, name: wire.RoundName) -> Round:
        """Another tenant's job looks exactly like one that does not exist."""
        if not (round_ := self._store.ledger.find(tenant, name)):
            raise no_such_job()
        return round_
