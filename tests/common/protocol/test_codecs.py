from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilmine_common.errors import LimitError, ProtocolError
from veilmine_common.patterns import Task
from veilmine_common.protocol import codecs, limits
from veilmine_common.protocol.codecs import SLICE_PURCHASES, decode_bitmaps, encode_bitmaps
from veilmine_common.ragged import Ragged
from veilmine_common.wire import mining_pb2 as wire

Slice = wire.BitmapSlice


@pytest.mark.parametrize("size", [1, 2, SLICE_PURCHASES - 1, SLICE_PURCHASES, SLICE_PURCHASES + 1])
@pytest.mark.parametrize("gap", [1, 7, 8, 255, 256])
def test_bitmaps_round_trip_in_at_most_two_bytes_a_purchase(size, gap):
    baskets = np.arange(size) * gap + 5
    slices = list(encode_bitmaps(Ragged.from_lengths([size], baskets)))
    assert np.array_equal(decode_bitmaps(slices, baskets[-1] + 1, 1, size).values, baskets)
    assert sum(piece.ByteSize() for piece in slices) <= min(2, gap / 8) * size + 30


def test_a_rare_symbol_in_a_huge_file_is_small():
    (piece,) = encode_bitmaps(Ragged.from_lengths([2], [0, 99_999_999]))
    assert piece.ByteSize() < 10
    assert decode_bitmaps([piece], 10**8, 1, 2).values.tolist() == [0, 99_999_999]


def test_a_large_request_is_split_into_parts_that_grpc_accepts():
    columns = Ragged.from_lengths([10**6] * 5, np.tile(np.arange(10**6) * 9, 5))
    task, *parts = codecs.encode_request(Task(1), columns, 9 * 10**6)
    assert len(parts) > 2
    assert max(part.ByteSize() for part in parts) < 2 * limits.PART_BYTES
    assert np.array_equal(codecs.decode_baskets(task.symbols_task, parts).values, columns.values)


@pytest.mark.parametrize(
    ("slices", "fault"),
    [
        ([Slice(symbol=2, gaps8=b"\1")], "larger"),
        ([Slice(first_basket=9, gaps8=b"\1")], "larger"),
        ([Slice(first_basket=2**32 - 1, gaps32=b"\xff" * 4)], "larger"),
        ([Slice(bits=b"\7")], "larger"),
        ([Slice(bits=b"\1")], "smaller"),
        ([Slice(gaps8=b"\0")], "twice"),
        ([Slice(gaps8=b""), Slice(gaps8=b"")], "order"),
        ([Slice(symbol=1, gaps8=b""), Slice(gaps8=b"")], "order"),
        ([Slice(gaps16=b"\1")], "inside a number"),
        ([Slice(bits=b"\0")], "empty"),
        ([Slice(bits=b"\1" * 2**20)], "too long"),
        ([Slice()], "unknown"),
    ],
)
def test_malformed_bitmaps_are_refused(slices, fault):
    with pytest.raises(ProtocolError, match=fault):
        decode_bitmaps(slices, baskets=10, symbols=2, purchases=2)


@given(
    st.lists(
        st.tuples(
            st.integers(0, 3),
            st.integers(0, 300),
            st.sampled_from(["bits", "gaps8", "gaps16", "gaps32"]),
            st.binary(max_size=4),
        ),
        max_size=3,
    ),
    st.integers(0, 6),
)
def test_whatever_decodes_is_safe_for_the_kernels(fields, purchases):
    slices = [Slice(symbol=s, first_basket=first, **{kind: raw}) for s, first, kind, raw in fields]
    with suppress(ProtocolError):
        columns = decode_bitmaps(slices, 400, 3, purchases)
        assert len(columns.values) == purchases
        for symbol in range(3):
            assert columns[symbol].tolist() == sorted(set(columns[symbol]) & set(range(400)))


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"baskets": 10**9, "purchases": 10**9}, LimitError),
        ({"purchases": 2**63}, LimitError),
        ({"baskets": 10**7}, ProtocolError),
        ({"min_count": 0}, ProtocolError),
        ({"max_length": 0}, ProtocolError),
        ({"min_confidence": wire.Ratio(numerator=0, denominator=0)}, ProtocolError),
        ({"min_confidence": wire.Ratio(numerator=3, denominator=2)}, ProtocolError),
    ],
)
def test_a_bad_task_is_refused(changes, error):
    fields = {"baskets": 1, "symbols": 1, "purchases": 1, "min_count": 1}
    assert codecs.decode_task(wire.SymbolsTask(**fields)).min_count == 1
    with pytest.raises(error):
        codecs.decode_task(wire.SymbolsTask(**fields | changes))


@pytest.mark.parametrize("part", [wire.ReplyPart(), wire.ReplyPart(rules=b"short")])
def test_a_reply_must_hold_whole_rows(part):
    with pytest.raises(ProtocolError, match="whole rows"):
        codecs.decode_reply([part])


def test_an_endless_reply_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ITEMSETS", 100)
    with pytest.raises(ProtocolError, match="limit"):
        codecs.decode_reply(iter(lambda: wire.ReplyPart(itemsets=bytes(12)), None))
