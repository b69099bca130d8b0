"""Step 3 of the exchange: one bitmap per symbol, in a size that follows the purchases."""

from collections.abc import Iterable, Iterator

import numpy as np

from veilmine_common.ragged import Ints, Ragged
from veilmine_common.transport import malformed
from veilmine_common.wire import mining_pb2 as wire

# At four bytes a purchase, a slice stays far below the size of a part.
SLICE_PURCHASES = 2**16
_GAP_BYTES = {"gaps8": 1, "gaps16": 2, "gaps32": 4}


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
