"""A blind round: pieces go to the workers as the request is read.

Memory holds one segment of the right side and the pieces in flight. Results wait in an unnamed
temporary file, since the reply is sealed to the digest of the whole request.
"""

import math
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Protocol, cast

from veilmine_common.ckks import codec
from veilmine_common.ckks.parameters import FRESH_BYTES, KEY_BYTES, RESULT_BYTES, Plan
from veilmine_common.ckks.scheme import Scheme
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.child import Child
from veilmine_provider.engines import blind_worker
from veilmine_provider.engines.blind_worker import Panel, Piece

# MERGED: One worker process per core, started on first use. SEAL holds the GIL, so no threads.

if TYPE_CHECKING:
    from veilmine_provider.engines.blind_worker import Piece

POLL_SECONDS = 0.25


class Pool(Protocol):
    """Somewhere to run pieces, `count` of them at once."""

    @property
    def count(self) -> int: ...

    def submit(self, piece: "Piece", abandoned: threading.Event) -> Future[list[bytes]]: ...


class ProcessPool:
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
            worker = self._own.worker = Child(blind_worker.__name__)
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


class Product:
    def __init__(self, plan: Plan, workers: Pool, cleanup: ExitStack) -> None:
        self._plan, self._workers = plan, workers
        self._scheme = Scheme()
        cleanup.callback(self._scheme.close)
        self._results = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._waiting: deque[Piece] = deque()
        # For each pair of panels in flight, the sums over its shares of the blocks.
        self._pending: deque[list[Future[list[bytes]]]] = deque()
        self._abandoned = threading.Event()
        cleanup.callback(self._abandoned.set)
        self._finished = 0
        self._pairs = len(plan.segments()) * len(plan.left_panels()) * len(plan.right_panels())

    def answer(
        self, parts: Iterator[wire.RequestPart], on_progress: OnProgress
    ) -> Iterator[wire.ReplyPart]:
        def report() -> None:
            on_progress(Stage.COUNTING, self._finished, self._pairs)

        self._read(parts, report)
        self._start_waiting(report)
        while self._pending:
            self._collect(report)
        self._results.seek(0)
        records = iter(partial(self._results.read, RESULT_BYTES), b"")
        return (wire.ReplyPart(ciphertexts=part) for part in codec.in_parts(records, RESULT_BYTES))

    def _read(self, parts: Iterator[wire.RequestPart], meanwhile: Callable[[], None]) -> None:
        plan = self._plan
        records = codec.RecordReader(part.ciphertexts for part in parts)
        keys = records.take(len(plan.galois_elements()) + 1, KEY_BYTES)
        self._scheme.keys_from_bytes(keys, plan.galois_elements())

        def take_panel(tiles: range, segment: range) -> Panel:
            # Work on what has been read comes first, so that memory stays bounded.
            self._start_waiting(meanwhile)
            return [records.take(len(tiles), FRESH_BYTES) for _ in range(plan.blocks_in(segment))]

        for segment in plan.segments():
            rights = {tiles: take_panel(tiles, segment) for tiles in plan.right_panels()}
            for left_tiles in plan.left_panels():
                if plan.shape.is_symmetric:
                    left = _only(list(rights.values()), left_tiles)
                else:
                    left = take_panel(left_tiles, segment)
                self._waiting += (
                    Piece(plan, keys, left_tiles, tiles, left, right)
                    for tiles, right in rights.items()
                )
        records.require_end()

    def _start_waiting(self, meanwhile: Callable[[], None]) -> None:
        while self._waiting:
            while sum(map(len, self._pending)) > self._workers.count:
                self._collect(meanwhile)
            self._start(self._waiting.popleft())

    def _start(self, piece: Piece) -> None:
        # With few pairs of panels, each is shared out by its blocks so that no core idles.
        shares = self._workers.count if self._pairs < 4 * self._workers.count else 1
        step = 2 * math.ceil(len(piece.left) / 2 / shares)
        blocks = [slice(start, start + step) for start in range(0, len(piece.left), step)]
        pieces = [
            replace(piece, left=piece.left[share], right=piece.right[share]) for share in blocks
        ]
        self._pending.append([self._workers.submit(share, self._abandoned) for share in pieces])

    def _collect(self, meanwhile: Callable[[], None]) -> None:
        meanwhile()
        while wait(self._pending[0], POLL_SECONDS).not_done:
            meanwhile()
        shares = [future.result() for future in self._pending[0]]
        self._results.writelines(map(self._added, zip(*shares, strict=True)))
        self._pending.popleft()
        self._finished += 1

    def _added(self, records: tuple[bytes, ...]) -> bytes:
        if len(records) == 1:
            return records[0]
        total, *others = map(self._scheme.result_from_bytes, records)
        for other in others:
            self._scheme.evaluator.add_inplace(total, other)
        return self._scheme.result_to_bytes(total)


def _only(panels: list[Panel], tiles: range) -> Panel:
    """These tiles, out of panels that lie side by side."""
    return [list(chain(*rows))[tiles.start : tiles.stop] for rows in zip(*panels, strict=True)]
