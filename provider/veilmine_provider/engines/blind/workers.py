"""One worker process per core, started on first use. SEAL holds the GIL, so no threads."""

import threading
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Protocol, cast

from veilmine_provider.child import Child

if TYPE_CHECKING:
    from veilmine_provider.engines.blind.multiply import Piece

POLL_SECONDS = 0.25


class Pool(Protocol):
    """Somewhere to run pieces, `count` of them at once."""

    @property
    def count(self) -> int: ...

    def submit(self, piece: "Piece", abandoned: threading.Event) -> Future[list[bytes]]: ...


class Workers:
    def __init__(self, count: int) -> None:
        self.count = count
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="blind")
        self._own = threading.local()
        self._started: set[Child] = set()

    def submit(self, piece: "Piece", abandoned: threading.Event) -> Future[list[bytes]]:
        """Setting `abandoned` drops the piece, and kills its worker if it has begun."""
        return self._threads.submit(self._run, piece, abandoned)

    def stop(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in list(self._started):
            worker.stop()

    def _run(self, piece: "Piece", abandoned: threading.Event) -> list[bytes]:
        if abandoned.is_set():
            raise CancelledError
        worker: Child | None = getattr(self._own, "worker", None)
        if worker and not worker.is_alive():
            self._started.discard(worker)
            worker.stop()
            worker = None
        if not worker:
            worker = self._own.worker = Child(f"{__package__}.worker")
            self._started.add(worker)
        return _answer(worker, piece, abandoned)


def _answer(worker: Child, piece: "Piece", abandoned: threading.Event) -> list[bytes]:
    worker.send(piece)
    while (answer := worker.receive(POLL_SECONDS)) is None:
        if abandoned.is_set():
            worker.stop()
            raise CancelledError
    if isinstance(answer, Exception):
        raise answer
    return cast(list[bytes], answer)
