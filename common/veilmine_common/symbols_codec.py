"""The parts of a `symbols` request and of its reply. Decoders bound what they read."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from veilmine_common import limits
from veilmine_common.bitmaps import decode_bitmaps, encode_bitmaps, stream_bitmaps
from veilmine_common.patterns import Patterns, Table, Task
from veilmine_common.ragged import Ints, Ragged
from veilmine_common.transport import malformed
from veilmine_common.wire import mining_pb2 as wire

_CELL = np.dtype("<i4")
_ROW_BYTES = 3 * _CELL.itemsize
_ROWS_PER_PART = limits.PART_BYTES // _ROW_BYTES


def encode_request(
    task: Task, baskets_of_symbol: Ragged, baskets: int
) -> Iterator[wire.RequestPart]:
    announced = wire.SymbolsTask(
        baskets=baskets,
        symbols=len(baskets_of_symbol),
        purchases=len(baskets_of_symbol.values),
        min_count=task.min_count,
        max_length=task.max_length,
        engine=task.engine,
        algorithm=task.algorithm,
        kind="" if task.kind == "all" else task.kind,
        top=task.top,
    )
    if task.min_confidence is not None:
        announced.min_confidence.numerator = task.min_confidence.numerator
        announced.min_confidence.denominator = task.min_confidence.denominator
    yield wire.RequestPart(symbols_task=announced)

    part, size = wire.RequestPart(), 0
    for piece in encode_bitmaps(baskets_of_symbol):
        part.bitmaps.slices.append(piece)
        size += piece.ByteSize()
        if size >= limits.PART_BYTES:
            yield part
            part, size = wire.RequestPart(), 0
    if size:
        yield part


def decode_task(announced: wire.SymbolsTask) -> Task:
    limits.check_upload_size(announced.baskets, announced.symbols, announced.purchases)
    # Arrays are sized by these two, so they must be backed by data that really arrives.
    if max(announced.baskets, announced.symbols) > announced.purchases:
        raise malformed("the task announces more baskets or symbols than purchases")
    max_length = announced.max_length if announced.HasField("max_length") else None
    if announced.min_count < 1 or max_length == 0:
        raise malformed("the task has a count or a length of zero")
    min_confidence = None
    if announced.HasField("min_confidence"):
        ratio = announced.min_confidence
        if not max(ratio.numerator, 1) <= ratio.denominator <= limits.MAX_DENOMINATOR:
            raise malformed("the task's confidence is not a fraction from 0 to 1")
        min_confidence = Fraction(ratio.numerator, ratio.denominator)
    kind, top = announced.kind or "all", announced.top or None
    task = Task(
        announced.min_count,
        min_confidence,
        max_length,
        announced.engine,
        announced.algorithm,
        kind,
        top,
    )
    if task != task.as_far_as_engines_go():
        raise malformed("the task asks for a kind of itemsets that cannot go with its other fields")
    return task


def decode_baskets(announced: wire.SymbolsTask, parts: Iterable[wire.RequestPart]) -> Ragged:
    return decode_bitmaps(_slices(parts), announced.baskets, announced.symbols, announced.purchases)


def stream_baskets(
    announced: wire.SymbolsTask, parts: Iterable[wire.RequestPart]
) -> Iterator[tuple[int, Ints]]:
    return stream_bitmaps(_slices(parts), announced.baskets, announced.symbols, announced.purchases)


def encode_reply(patterns: Patterns) -> Iterator[wire.ReplyPart]:
    for rows in _in_parts(patterns.itemsets[1:]):
        yield wire.ReplyPart(itemsets=rows)
    for rows in _in_parts(patterns.rules):
        yield wire.ReplyPart(rules=rows)


def decode_reply(parts: Iterable[wire.ReplyPart]) -> Patterns:
    """The two tables, bounded in size. What their cells say is still untrusted."""
    content = {"itemsets": bytearray(_ROW_BYTES), "rules": bytearray()}
    max_rows = {"itemsets": limits.MAX_ITEMSETS + 1, "rules": limits.MAX_RULES}
    for part in parts:
        kind = part.WhichOneof("content")
        rows = part.itemsets or part.rules
        if not kind or not rows or len(rows) % _ROW_BYTES:
            raise malformed("a part of the reply does not hold whole rows")
        content[kind] += rows
        if len(content[kind]) > max_rows[kind] * _ROW_BYTES:
            raise malformed(f"the reply holds more {kind} than the limit")
    return Patterns(_as_table(content["itemsets"]), _as_table(content["rules"]))


def _slices(parts: Iterable[wire.RequestPart]) -> Iterator[wire.BitmapSlice]:
    for part in parts:
        if not part.bitmaps.slices:
            raise malformed("a part after the task holds no bitmaps")
        yield from part.bitmaps.slices


def _in_parts(table: Table) -> Iterator[bytes]:
    for start in range(0, len(table), _ROWS_PER_PART):
        yield table[start : start + _ROWS_PER_PART].astype(_CELL).tobytes()


def _as_table(content: bytearray) -> Table:
    return np.frombuffer(content, dtype=_CELL).reshape(-1, 3)
