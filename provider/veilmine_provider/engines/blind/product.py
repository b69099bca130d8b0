"""A blind round: pieces go to the workers while the request is still arriving.

Memory holds one segment of the right side and the pieces in flight. Results wait in an unnamed
temporary file, since nothing is answered before the request is complete.
"""

import math
import tempfile
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from veilmine_common.blind import codec
from veilmine_common.blind.parameters import FRESH_BYTES, KEY_BYTES, RESULT_BYTES
from veilmine_common.blind.scheme import Scheme
from veilmine_common.blind.shape import Plan
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.engines.blind.multiply import Panel, Piece
from veilmine_provider.engines.blind.workers import Workers


class Product:
    def __init__(self, plan: Plan, workers: Workers, cleanup: ExitStack) -> None:
        self._plan, self._workers = plan, workers
        self._scheme = Scheme()
        cleanup.callback(self._scheme.close)
        self._results = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        # For each pair of panels in flight, the sums over its shares of the blocks.
        self._pending: deque[list[Future[list[bytes]]]] = deque()
        cleanup.callback(self._cancel)
        self._finished = 0
        self._pairs = len(plan.segments()) * len(plan.left_panels()) * len(plan.right_panels())

    def read(self, parts: Iterator[wire.RequestPart]) -> None:
        plan = self._plan
        records = codec.RecordReader(part.ciphertexts for part in parts)
        keys = records.take(len(plan.galois_elements()) + 1, KEY_BYTES)
        self._scheme.keys_from_bytes(keys, plan.galois_elements())
        for segment in plan.segments():
            blocks = range(plan.blocks_in(segment))
            right: Panel = [[] for _ in blocks]
            for tiles in plan.right_panels():
                for row in right:
                    row += records.take(len(tiles), FRESH_BYTES)
            for left_tiles in plan.left_panels():
                if plan.shape.is_symmetric:
                    left = _only(right, left_tiles)
                else:
                    left = [records.take(len(left_tiles), FRESH_BYTES) for _ in blocks]
                for tiles in plan.right_panels():
                    self._start(Piece(plan, keys, left_tiles, tiles, left, _only(right, tiles)))
        records.require_end()

    def finish(self, on_progress: OnProgress) -> Iterator[wire.ReplyPart]:
        while self._pending:
            on_progress(Stage.COUNTING, self._finished, self._pairs)
            self._collect()
        self._results.seek(0)
        records = iter(partial(self._results.read, RESULT_BYTES), b"")
        return (wire.ReplyPart(ciphertexts=part) for part in codec.in_parts(records, RESULT_BYTES))

    def _start(self, piece: Piece) -> None:
        while sum(map(len, self._pending)) > self._workers.count:
            self._collect()
        # With few pairs of panels, each is shared out by its blocks so that no core idles.
        shares = self._workers.count if self._pairs < 4 * self._workers.count else 1
        step = 2 * math.ceil(len(piece.left) / 2 / shares)
        self._pending.append(
            [
                self._workers.submit(
                    replace(
                        piece, left=piece.left[at : at + step], right=piece.right[at : at + step]
                    )
                )
                for at in range(0, len(piece.left), step)
            ]
        )

    def _collect(self) -> None:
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

    def _cancel(self) -> None:
        for shares in list(self._pending):
            for future in shares:
                future.cancel()


def _only(panel: Panel, tiles: range) -> Panel:
    return [row[tiles.start : tiles.stop] for row in panel]
