"""Text in Arrow arrays, which handle millions of cells without a Python object for each.

Arrays are built from buffers, because Arrow's own converters import pandas.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilmine.io.blocks import GrowingArray, release_unused_memory
from veilmine.io.column import Column, PackedTexts, looked_up

TextArray = Any
_TEXTS_AT_ONCE = 2**17
_TEXTS_IN_ONE_TABLE = 2**18
_PARTITIONS = 16


class Coded(NamedTuple):
    """A column as a code for each cell, and the texts that the codes stand for."""

    codes: NDArray[np.int32]
    texts: TextArray

    @classmethod
    def of(cls, cells: Any) -> "Coded":
        """Encode an array of texts, or a dictionary array of them, that has no null."""
        encoded = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
        texts = encoded.dictionary.cast(pa.large_string())
        return cls(np.from_dlpack(encoded.indices).view(np.int32), texts)

    @classmethod
    def of_column(cls, column: Column) -> "Coded":
        return cls(column.codes.astype(np.int32), from_strings(column.texts))

    def as_column(self) -> Column:
        return Column(self.codes, self.texts.to_pylist())

    def longest(self) -> int:
        return int(pc.max(pc.utf8_length(self.texts)).as_py() or 0)

    def are_blank(self) -> NDArray[np.bool_]:
        """Which cells are blank. If none is, the mask has one element, which broadcasts."""
        lengths = np.from_dlpack(pc.binary_length(pc.utf8_trim_whitespace(self.texts)))
        return looked_up(lengths == 0, self.codes) if not lengths.all() else np.zeros(1, np.bool_)


class CodedStack:
    """A column that is built from parts, whose texts are matched in bulk."""

    def __init__(self) -> None:
        self._texts, self._done = from_strings([]), GrowingArray()
        self._waiting: list[Coded] = []
        self._waiting_texts = 0

    def add(self, part: Coded) -> None:
        codes: Any = part.codes.astype(np.int16) if len(part.texts) < 2**15 else part.codes
        self._waiting.append(Coded(codes, part.texts))
        self._waiting_texts += len(part.texts)
        # Matching goes over the known texts again, so it waits for at least as many new ones.
        if self._waiting_texts > max(len(self._texts), _TEXTS_AT_ONCE):
            self._match()

    def column(self) -> Column:
        self._match()
        release_unused_memory()
        return Column(self._done.array(), _as_strings(self._texts), has_distinct_texts=True)

    def _match(self) -> None:
        # Codes go by first use, so the known texts keep theirs.
        start = len(self._texts)
        texts = pa.concat_arrays([self._texts, *(each.texts for each in self._waiting)])
        is_long = len(texts) > _TEXTS_IN_ONE_TABLE
        codes, self._texts = _coded_in_partitions(texts) if is_long else Coded.of(texts)
        table: Any = codes.astype(np.int16) if len(self._texts) < 2**15 else codes
        for part in self._waiting:
            self._done.add(looked_up(table[start : start + len(part.texts)], part.codes))
            start += len(part.texts)
        self._waiting, self._waiting_texts = [], 0


def from_bytes(content: bytes | memoryview, starts: Sequence[int] | NDArray[np.int64]) -> TextArray:
    """An array of the texts that lie in `content` between these offsets."""
    offsets = np.asarray(starts, dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def is_utf8(content: bytes) -> bool:
    try:
        from_bytes(content, (0, len(content))).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def from_strings(strings: Sequence[str]) -> TextArray:
    encoded = [string.encode() for string in strings]
    return from_bytes(b"".join(encoded), np.cumsum([0, *map(len, encoded)]))


def from_numbers(numbers: NDArray[Any]) -> TextArray:
    return pc.cast(wrapped(numbers), pa.large_string())


def from_floats(numbers: NDArray[np.float64], infinity: str, missing: str = "") -> TextArray:
    """Each number as its shortest digits that read back exactly, and never as an integer."""
    # From 1e10 up, Arrow writes an exponent.
    is_special = ~np.isfinite(numbers) | ((numbers == np.floor(numbers)) & (np.abs(numbers) < 1e10))
    if not is_special.any():
        return from_numbers(numbers)
    special, choice = np.unique(numbers[is_special], return_inverse=True)
    words = {"inf": infinity, "nan": missing}
    by_hand = from_strings([words.get(each, each) for each in map(repr, special.tolist())])
    positions = np.cumsum(~is_special) + (len(special) - 1)
    positions[is_special] = choice
    return picked(pa.concat_arrays([by_hand, from_numbers(numbers[~is_special])]), positions)


def joined_runs(texts: TextArray, starts: NDArray[np.int64], separator: str) -> TextArray:
    """One text for each run of `texts` between these offsets, with the separator inside it."""
    lists = pa.LargeListArray.from_arrays(wrapped(starts), texts)
    return pc.binary_join(lists, from_strings([separator])[0])


def picked(texts: TextArray, positions: NDArray[Any]) -> TextArray:
    """The texts at these positions."""
    return pc.take(texts, wrapped(positions))


def concatenated(*parts: TextArray | str) -> TextArray:
    """The parts' texts, concatenated row by row. A plain string is the same in every row."""
    arrays = [from_strings([part])[0] if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*arrays)


def as_bytes(texts: TextArray) -> memoryview:
    """All the rows of an array that `concatenated` made, one after another."""
    _, offsets, content = texts.buffers()
    return memoryview(content)[: np.frombuffer(offsets, dtype=np.int64)[len(texts)]]


def wrapped(numbers: NDArray[Any]) -> Any:
    """A numpy array of numbers as an Arrow array, with no copy if it is contiguous."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def _as_strings(texts: TextArray) -> Sequence[str]:
    """The texts for Python, packed if they are as many and as plain as a large file's ids."""
    if len(texts) > _TEXTS_IN_ONE_TABLE:
        content = b"".join((b"\n", as_bytes(concatenated(texts, "\n"))))
        breaks = np.flatnonzero(np.frombuffer(content, dtype=np.uint8) == ord("\n"))
        if len(breaks) == len(texts) + 1 and content.isascii():
            return PackedTexts(content.decode(), breaks)
    return list(texts.to_pylist())


def _coded_in_partitions(texts: TextArray) -> Coded:
    """`Coded.of`, done in partitions by the texts' last bytes.

    One hash table for all would take 170 bytes a text.
    """
    _, offsets, content = texts.buffers()
    ends, content = np.frombuffer(offsets, np.int64, len(texts) + 1), np.frombuffer(content, "u1")
    partitions = np.zeros(len(texts), dtype=np.uint8)
    for back in (1, 2, 3):
        last = content.take(ends[1:] - back, mode="clip") * (np.diff(ends) >= back)
        partitions = partitions * 3 + last
    firsts = np.empty(len(texts), dtype=np.int32)
    for partition in range(_PARTITIONS):
        places = np.flatnonzero(partitions % _PARTITIONS == partition)
        codes = Coded.of(picked(texts, places)).codes
        is_new = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
        firsts[places] = places[is_new][codes]
    is_first = firsts == np.arange(len(texts), dtype=np.int32)
    codes = looked_up(is_first.cumsum(dtype=np.int32) - 1, firsts)
    return Coded(codes, picked(texts, np.flatnonzero(is_first)))
