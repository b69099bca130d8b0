"""The pieces of a blind product, and the pool of processes that multiplies them."""

import threading
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, cast

from veilmine_common.ckks.parameters import Plan
from veilmine_provider.child import Child

POLL_SECONDS = 0.25
# Named and not imported, since it loads SEAL.
_WORKER_MODULE = "veilmine_provider.engines.blind_worker"

# Fresh ciphertexts by block, then by tile.
Panel = list[list[bytes]]


@dataclass(frozen=True)
class ProductPiece:
    """A piece is the unit of work in a product: two panels, over an even number of blocks."""

    plan: Plan
    keys: list[bytes]
    left_tiles: range
    right_tiles: range
    left: Panel
    right: Panel


class Pool(Protocol):
    """A pool multiplies pieces, `count` of them at once."""

    @property
    def count(self) -> int: ...

    def submit(self, piece: ProductPiece, abandoned: threading.Event) -> Future[list[bytes]]:
        """Start on a piece. Setting `abandoned` stops the work, even if it has begun."""


class ProcessPool:
    """A pool that has `count` processes, each started on first use.

    Threads would not do, since SEAL holds the GIL.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="blind")
        self._own = threading.local()
        self._started: set[Child] = set()

    def submit(self, piece: ProductPiece, abandoned: threading.Event) -> Future[list[bytes]]:
        return self._threads.submit(self._run, piece, abandoned)

    def stop(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in list(self._started):
            worker.stop()

    def _run(self, piece: ProductPiece, abandoned: threading.Event) -> list[bytes]:
        if abandoned.is_set():
            raise CancelledError
        worker: Child | None = getattr(self._own, "worker", None)
        if worker and not worker.is_alive():
            self._started.discard(worker)
            worker.stop()
            worker = None
        if not worker:
            worker = self._own.worker = Child(_WORKER_MODULE)
            self._started.add(worker)
        return _answer(worker, piece, abandoned)


def _answer(worker: Child, piece: ProductPiece, abandoned: threading.Event) -> list[bytes]:
    worker.send(piece)
    while (answer := worker.receive(POLL_SECONDS)) is None:
        if abandoned.is_set():
            worker.stop()
            raise CancelledError
    if isinstance(answer, Exception):
        raise answer
    return cast(list[bytes], answer)
