"""Step 3 with `symbols`: the parts of a request and of its reply, and their decoders.

A request is its task, then one bitmap for each symbol. A bitmap travels in slices, each as bits
or as gaps, whichever is smaller, so its size follows the purchases. A reply is two tables of
integers. Every decoder bounds what it reads.
"""

from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from veilmine_common.errors import malformed
from veilmine_common.patterns import Patterns, Task, Triples
from veilmine_common.protocol import limits
from veilmine_common.ragged import Ints, Ragged
from veilmine_common.wire import mining_pb2 as wire

# At four bytes a purchase, a slice stays far below the size of a part.
SLICE_PURCHASES = 2**16
_GAP_BYTES = {"gaps8": 1, "gaps16": 2, "gaps32": 4}

_CELL = np.dtype("<i4")
_ROW_BYTES = 3 * _CELL.itemsize
_ROWS_PER_PART = limits.PART_BYTES // _ROW_BYTES


def encode_request(
    task: Task, baskets_of_symbol: Ragged, baskets: int
) -> Iterator[wire.RequestPart]:
    """A request's parts: the task with the sizes that it announces, then the bitmaps."""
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
    """The task that a client announced, refused unless it is within the limits."""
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
    """The baskets of each symbol, from the parts that follow the task."""
    return decode_bitmaps(_slices(parts), announced.baskets, announced.symbols, announced.purchases)


def stream_baskets(
    announced: wire.SymbolsTask, parts: Iterable[wire.RequestPart]
) -> Iterator[tuple[int, Ints]]:
    """The same baskets a slice at a time, for an engine that does not hold them all."""
    return stream_bitmaps(_slices(parts), announced.baskets, announced.symbols, announced.purchases)


def encode_reply(patterns: Patterns) -> Iterator[wire.ReplyPart]:
    """A reply's parts: the tree of itemsets without its root, then the rules."""
    for rows in _in_parts(patterns.itemsets[1:]):
        yield wire.ReplyPart(itemsets=rows)
    for rows in _in_parts(patterns.rules):
        yield wire.ReplyPart(rules=rows)


def decode_reply(parts: Iterable[wire.ReplyPart]) -> Patterns:
    """A reply's two tables, bounded in size. What their cells say is still untrusted."""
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


def encode_bitmaps(baskets_of_symbol: Ragged) -> Iterator[wire.BitmapSlice]:
    for symbol in range(len(baskets_of_symbol)):
        baskets = baskets_of_symbol[symbol]
        for start in range(0, len(baskets), SLICE_PURCHASES):
            yield _encode_slice(symbol, baskets[start : start + SLICE_PURCHASES])


def decode_bitmaps(
    slices: Iterable[wire.BitmapSlice], baskets: int, symbols: int, purchases: int
) -> Ragged:
    """The baskets of each symbol, refused unless they match the three announced sizes."""
    lengths = np.zeros(symbols, dtype=np.int64)
    pieces = [np.empty(0, dtype=np.int32)]
    for symbol, members in stream_bitmaps(slices, baskets, symbols, purchases):
        lengths[symbol] += len(members)
        pieces.append(members.astype(np.int32))
    return Ragged.from_lengths(lengths, np.concatenate(pieces))


def stream_bitmaps(
    slices: Iterable[wire.BitmapSlice], baskets: int, symbols: int, purchases: int
) -> Iterator[tuple[int, Ints]]:
    """Each slice's symbol and baskets. They match the sizes only once the iteration has ended."""
    latest = (-1, -1)
    remaining = purchases
    for piece in slices:
        members = _decode_slice(piece)
        if (piece.symbol, int(members[0])) <= latest:
            raise malformed("the bitmaps are out of order")
        latest = (piece.symbol, int(members[-1]))
        remaining -= len(members)
        if piece.symbol >= symbols or members[-1] >= baskets or remaining < 0:
            raise malformed("the bitmaps are larger than announced")
        yield piece.symbol, members
    if remaining:
        raise malformed("the bitmaps are smaller than announced")


def _encode_slice(symbol: int, baskets: Ints) -> wire.BitmapSlice:
    piece = wire.BitmapSlice(symbol=symbol, first_basket=int(baskets[0]))
    gaps = baskets[1:] - baskets[:-1]
    gap_type = np.min_scalar_type(gaps.max(initial=0)).newbyteorder("<")
    span = int(baskets[-1]) - piece.first_basket + 1
    if span < 8 * gap_type.itemsize * len(gaps):
        bits = np.zeros(span, dtype=np.bool_)
        bits[baskets - piece.first_basket] = True
        piece.bits = np.packbits(bits, bitorder="little").tobytes()
    else:
        setattr(piece, f"gaps{8 * gap_type.itemsize}", gaps.astype(gap_type).tobytes())
    return piece


def _decode_slice(piece: wire.BitmapSlice) -> Ints:
    encoding = piece.WhichOneof("encoding")
    if encoding is None:
        raise malformed("a bitmap has an unknown encoding")
    content = getattr(piece, encoding)
    if len(content) > 4 * SLICE_PURCHASES:
        raise malformed("a bitmap slice is too long")
    if encoding == "bits":
        bits = np.unpackbits(np.frombuffer(content, dtype=np.uint8), bitorder="little")
        offsets = np.flatnonzero(bits)
        if not len(offsets):
            raise malformed("a bitmap slice is empty")
        return offsets + piece.first_basket
    if len(content) % _GAP_BYTES[encoding]:
        raise malformed("a bitmap slice ends inside a number")
    gaps = np.frombuffer(content, dtype=f"<u{_GAP_BYTES[encoding]}")
    if not gaps.all():
        raise malformed("a bitmap names a basket twice")
    return np.concatenate(([piece.first_basket], gaps), dtype=np.int64).cumsum()


def _slices(parts: Iterable[wire.RequestPart]) -> Iterator[wire.BitmapSlice]:
    for part in parts:
        if not part.bitmaps.slices:
            raise malformed("a part after the task holds no bitmaps")
        yield from part.bitmaps.slices


def _in_parts(table: Triples) -> Iterator[bytes]:
    for start in range(0, len(table), _ROWS_PER_PART):
        yield table[start : start + _ROWS_PER_PART].astype(_CELL).tobytes()


def _as_table(content: bytearray) -> Triples:
    return np.frombuffer(content, dtype=_CELL).reshape(-1, 3)
