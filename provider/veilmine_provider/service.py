"""The calls of mining.proto, which says what each one means."""

import sqlite3
import time
from contextlib import suppress

import grpc

from veilmine_common import batch_file
from veilmine_common.errors import ProtocolError
from veilmine_common.protocol import transport
from veilmine_common.protocol.limits import MAX_BATCHES_PER_CALL, PART_BYTES
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.failures import cannot_write, no_such_job
from veilmine_provider.groups import GroupService
from veilmine_provider.limits import ProviderLimits
from veilmine_provider.logs import log
from veilmine_provider.quotas import Quotas
from veilmine_provider.scheduling.scheduler import Scheduler
from veilmine_provider.storage.ledger import UNFINISHED, Round
from veilmine_provider.storage.store import Store
from veilmine_provider.uploads import Uploads

_WATCH_SECONDS = 0.25


class MiningService:
    """The service has a method for each call, which is given the tenant that the gate admitted."""

    def __init__(self, store: Store, limits: ProviderLimits, scheduler: Scheduler) -> None:
        self._store, self._scheduler = store, scheduler
        self._quotas = Quotas(store, limits)
        self.uploads = Uploads(store, limits)
        self._groups = GroupService(store, limits)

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
            # The round is accepted whatever happens now, and housekeeping would start it too.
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
                    if round_.state == "queued":
                        self._quotas.check_room_for_reply(round_)
                    stage, done, total = self._scheduler.progress_of(round_)
                    progress = wire.Progress(
                        stage=transport.WIRE_STAGES[stage], done=done, total=total
                    )
                    return wire.WatchRoundResponse(progress=progress)
                round_ = self._find(tenant, request.name)
        if round_.state == "ready":
            until = self._store.clock.date_of(round_.kept_until(self._quotas.limits_of(tenant)))
            return wire.WatchRoundResponse(ready_until=int(until))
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

    def group(self, tenant: str, request: wire.GroupRequest) -> wire.GroupResponse:
        return self._groups.answer(tenant, request)

    def _find(self, tenant: str, name: wire.RoundName) -> Round:
        """Return the tenant's round. Another tenant's looks just like one that does not exist."""
        if not (round_ := self._store.ledger.find(tenant, name)):
            raise no_such_job()
        return round_
