"""A `blind` round: the request is two encrypted matrices, and the reply their product.

Pieces go to a pool as the request is read, so memory holds one segment of the right side and the
pieces in flight. Results wait in an unnamed temporary file, since the reply is sealed to the digest
of the whole request.
"""

import math
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain

from veilmine_common.ckks import codec
from veilmine_common.ckks.parameters import FRESH_BYTES, KEY_BYTES, RESULT_BYTES, Plan
from veilmine_common.errors import InputError
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.engines.blind_pool import POLL_SECONDS, Panel, Pool, ProductPiece
from veilmine_provider.rounds import Engines, TaskSummary


def summarise(first: wire.RequestPart) -> TaskSummary:
    plan, engine = codec.decode_plan(first.blind_task), first.blind_task.engine or "native"
    if engine not in ("native", "spark"):
        raise InputError("This provider has no such engine for blind mining. Use native or spark.")
    return TaskSummary("blind", engine, plan.request_bytes, plan.reply_bytes, plan.reply_bytes)


def answer(
    first: wire.RequestPart,
    rest: Iterator[wire.RequestPart],
    engines: Engines,
    cleanup: ExitStack,
    on_progress: OnProgress,
) -> Iterator[wire.ReplyPart]:
    pool = engines.blind_pool
    if first.blind_task.engine == "spark":
        from veilmine_provider.engines.spark.blind import SparkPool

        driver = engines.spark.driver()
        driver.wait_until_ready(partial(on_progress, Stage.QUEUED, 0, 0))
        pool = SparkPool(driver)
    return _Product(codec.decode_plan(first.blind_task), pool, cleanup).answer(rest, on_progress)


class _Product:
    """A product in progress cuts the request into pieces, and keeps their results in order."""

    def __init__(self, plan: Plan, pool: Pool, cleanup: ExitStack) -> None:
        from veilmine_common.ckks.scheme import Scheme

        self._plan, self._pool = plan, pool
        self._scheme = Scheme()
        self._results = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._waiting: deque[ProductPiece] = deque()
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
                    left = _select_tiles(list(rights.values()), left_tiles)
                else:
                    left = take_panel(left_tiles, segment)
                self._waiting += (
                    ProductPiece(plan, keys, left_tiles, tiles, left, right)
                    for tiles, right in rights.items()
                )
        records.require_end()

    def _start_waiting(self, meanwhile: Callable[[], None]) -> None:
        while self._waiting:
            while sum(map(len, self._pending)) > self._pool.count:
                self._collect(meanwhile)
            self._start(self._waiting.popleft())

    def _start(self, piece: ProductPiece) -> None:
        # With few pairs of panels, each is shared out by its blocks so that no core idles.
        shares = self._pool.count if self._pairs < 4 * self._pool.count else 1
        step = 2 * math.ceil(len(piece.left) / 2 / shares)
        blocks = [slice(start, start + step) for start in range(0, len(piece.left), step)]
        pieces = [
            replace(piece, left=piece.left[share], right=piece.right[share]) for share in blocks
        ]
        self._pending.append([self._pool.submit(share, self._abandoned) for share in pieces])

    def _collect(self, meanwhile: Callable[[], None]) -> None:
        """Wait for the oldest pair of panels, add up its shares, and write the results."""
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


def _select_tiles(panels: list[Panel], tiles: range) -> Panel:
    """Return a panel of these tiles, out of panels that lie side by side."""
    return [list(chain(*rows))[tiles.start : tiles.stop] for rows in zip(*panels, strict=True)]
