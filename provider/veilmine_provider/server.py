"""A running provider: its gRPC server, its scheduler, and the housekeeping beside them."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import grpc

from veilmine_common.errors import InputError
from veilmine_common.protocol.invite import Address
from veilmine_common.protocol.limits import MAX_CALL_SECONDS
from veilmine_common.protocol.transport import CHANNEL_OPTIONS
from veilmine_provider.failures import FailureReport
from veilmine_provider.gate import Gate
from veilmine_provider.limits import MAX_OPEN_CALLS, ProviderLimits
from veilmine_provider.logs import log
from veilmine_provider.scheduling.runner import Runner
from veilmine_provider.scheduling.scheduler import Scheduler
from veilmine_provider.service import MiningService
from veilmine_provider.storage.store import Store

_HOUSEKEEPING_SECONDS = 0.5
# A waiting client asks for its result at once. One that has not by then is gone.
_FETCH_SECONDS = 5
_SERVER_OPTIONS = (
    # By default a second server would silently share the port.
    ("grpc.so_reuseport", 0),
    # These keep a caller without a token from holding much, or holding it for long.
    ("grpc.server_handshake_timeout_ms", 10_000),
    # A connection looks idle while its last answer is still in a slow proxy's buffer.
    ("grpc.max_connection_idle_ms", 1000 * MAX_CALL_SECONDS),
    ("grpc.max_concurrent_streams", 8),
    *CHANNEL_OPTIONS,
)


class Provider:
    """A provider joins a store to a gate, a service and a scheduler.

    `chores` are further work for its housekeeping.
    """

    def __init__(
        self,
        store: Store,
        limits: ProviderLimits,
        new_runner: Callable[[], Runner],
        chores: Sequence[Callable[[], None]] = (),
    ) -> None:
        self.store, self.limits = store, limits
        self.scheduler = Scheduler(store, limits, new_runner)
        self._service = MiningService(store, limits, self.scheduler)
        self.gate = Gate(self._service, store.tenants.holder_of, store.keyring.signer_hex)
        self._chores: list[Callable[[], None]] = [
            store.clock.tick,
            partial(store.sweep, limits),
            self.scheduler.reconcile,
            store.checkpoint,
            *chores,
        ]
        self._housekeeping_works = True

    def is_healthy(self) -> bool:
        """Tell whether new rounds are taken and the state can be written."""
        works = self._housekeeping_works and not self.scheduler.write_errors
        return works and self._service.uploads.takes_new_rounds

    @contextmanager
    def working(self, stop_seconds: float) -> Iterator[None]:
        """Run accepted rounds, those of an earlier server too, until the block ends."""
        stopped = threading.Event()
        housekeeper = threading.Thread(target=self._keep_house, args=[stopped], daemon=True)
        housekeeper.start()
        try:
            yield
        finally:
            stopped.set()
            housekeeper.join()
            self.scheduler.close(stop_seconds)

    def drain(self) -> None:
        """Take on nothing new, and give what is running the time to finish and be fetched."""
        self._service.uploads.takes_new_rounds = self.scheduler.starts_rounds = False
        log("draining", running=self.scheduler.running_count)
        deadline = time.monotonic() + self.limits.drain_seconds
        while time.monotonic() < deadline and (self.scheduler.running_count or self._is_awaited()):
            time.sleep(0.05)

    def _is_awaited(self) -> bool:
        """Tell whether a waiting client is about to fetch a reply."""
        recently = self.store.clock.now() - _FETCH_SECONDS
        ready = self.store.ledger.in_state("ready")
        return any(each.changed_at > recently and not each.is_detached for each in ready)

    def _keep_house(self, stopped: threading.Event) -> None:
        """Delete what has expired and follow changes to the ledger, twice a second."""
        while not stopped.is_set():
            works = True
            for chore in self._chores:
                try:
                    chore()
                except Exception as error:
                    failure, works = FailureReport.of(error), False
                    if self._housekeeping_works:
                        log("unhealthy", logging.ERROR, reason=failure.message, cause=failure.cause)
            self._housekeeping_works = works
            stopped.wait(_HOUSEKEEPING_SECONDS)


@contextmanager
def listening(
    handlers: list[grpc.GenericRpcHandler], credentials: grpc.ServerCredentials, listen: Address
) -> Iterator[Address]:
    """Serve gRPC until the block ends. Yield the address, with the port that was really bound."""
    threads = ThreadPoolExecutor(MAX_OPEN_CALLS, thread_name_prefix="call")
    server = grpc.server(
        threads, handlers, options=_SERVER_OPTIONS, maximum_concurrent_rpcs=MAX_OPEN_CALLS
    )
    try:
        port = server.add_secure_port(str(listen), credentials)
    except RuntimeError:
        raise InputError(
            f"Cannot listen on {listen}: it is in use, or not an address of this machine. "
            "Give another with --listen."
        ) from None
    server.start()
    try:
        yield Address(listen.host, port)
    finally:
        server.stop(grace=None).wait()
        threads.shutdown()
