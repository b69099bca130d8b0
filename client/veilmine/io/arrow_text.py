"""Text in Arrow arrays, which handle millions of cells without a Python object for each.

Arrays are built from buffers, because Arrow's own converters import pandas.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Texts = Any


def from_bytes(content: bytes | memoryview, starts: Sequence[int] | NDArray[np.int64]) -> Texts:
    offsets = np.asarray(starts, dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def from_strings(strings: Sequence[str]) -> Texts:
    encoded = [string.encode() for string in strings]
    return from_bytes(b"".join(encoded), np.cumsum([0, *map(len, encoded)]))


def from_numbers(numbers: NDArray[Any]) -> Texts:
    return pc.cast(wrapped(numbers), pa.large_string())


def from_floats(numbers: NDArray[np.float64], infinity: str) -> Texts:
    """The shortest digits that read back exactly, and never in the form of an integer."""
    is_infinite = np.isinf(numbers)
    # From 1e10 up, Arrow writes an exponent.
    is_special = is_infinite | ((numbers == np.floor(numbers)) & (np.abs(numbers) < 1e10))
    if not is_special.any():
        return from_numbers(numbers)
    special, choice = np.unique(numbers[is_special], return_inverse=True)
    by_hand = from_strings(
        [infinity if each == np.inf else repr(each) for each in special.tolist()]
    )
    positions = np.cumsum(~is_special) + (len(special) - 1)
    positions[is_special] = choice
    return picked(pa.concat_arrays([by_hand, from_numbers(numbers[~is_special])]), positions)


def listed(texts: Texts, starts: NDArray[np.int64], separator: str) -> Texts:
    lists = pa.LargeListArray.from_arrays(wrapped(starts), texts)
    return pc.binary_join(lists, from_strings([separator])[0])


def picked(texts: Texts, positions: NDArray[Any]) -> Texts:
    return pc.take(texts, wrapped(positions))


def joined(*parts: Texts | str) -> Texts:
    """Row by row. A plain string is the same in every row."""
    arrays = [from_strings([part])[0] if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*arrays)


def as_bytes(texts: Texts) -> memoryview:
    """All the rows of an array that `joined` made, one after another."""
    _, offsets, content = texts.buffers()
    return memoryview(content)[: np.frombuffer(offsets, dtype=np.int64)[len(texts)]]


def wrapped(numbers: NDArray[Any]) -> Any:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)
