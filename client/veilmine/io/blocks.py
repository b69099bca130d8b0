"""Work on long arrays a block at a time, which keeps temporary arrays small, and on every core."""

import itertools
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from veilmine_common.machine import usable_cores
from veilmine_common.ragged import Ints, Mask

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_Value = TypeVar("_Value", bound=np.generic)

# A few arrays of this many numbers fit in a core's cache.
BLOCK = 2**17
_MOST_THREADS = 8
# Under this length, starting threads would cost more than it saves.
_LONG = 2**21


class GrowingArray:
    """An array of numbers that grows in place, and takes the widest type among its parts.

    Joining many parts at the end would hold them twice.
    """

    def __init__(self) -> None:
        self._bytes, self._type = bytearray(), np.dtype(np.int16)

    def add(self, part: NDArray[Any]) -> None:
        if part.itemsize > self._type.itemsize:
            self._bytes, self._type = bytearray(self.array().astype(part.dtype).data), part.dtype
        self._bytes += part.astype(self._type, copy=False).data

    def array(self) -> NDArray[Any]:
        return np.frombuffer(self._bytes, dtype=self._type)


def blocks(length: int) -> list[slice]:
    """The slices that cut an array of this length into blocks."""
    return [slice(start, start + BLOCK) for start in range(0, length, BLOCK)]


def in_threads(work: Callable[[_In], _Out], inputs: Iterable[_In]) -> Iterator[_Out]:
    """`map`, with a few inputs in work ahead of the one that is asked for."""
    if isinstance(inputs, list) and len(inputs) < 2:
        yield from map(work, inputs)
        return
    count = min(usable_cores(), _MOST_THREADS)
    with ThreadPoolExecutor(count) as threads:
        ahead = deque[Future[_Out]]()
        for each in inputs:
            ahead.append(threads.submit(work, each))
            if len(ahead) > count + 1:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def on_blocks(work: Callable[[slice], _Out], length: int) -> list[_Out]:
    """The results of some work on each block of an array, on all cores if it is long."""
    every = blocks(length)
    if length < _LONG:
        return list(map(work, every))
    step = _LONG // BLOCK // 2
    shares = [every[start : start + step] for start in range(0, len(every), step)]
    return list(itertools.chain(*in_threads(lambda some: list(map(work, some)), shares)))


def selected(values: NDArray[_Value], rows: Ints | Mask | slice) -> NDArray[_Value]:
    """`values[rows]`, on all cores for a long mask."""
    if isinstance(rows, slice) or rows.dtype != np.bool_ or len(rows) < _LONG:
        return values[rows]
    starts = np.cumsum([0, *(np.count_nonzero(rows[block]) for block in blocks(len(rows)))])
    kept = np.empty(starts[-1], dtype=values.dtype)

    def copy(block: slice) -> None:
        number = block.start // BLOCK
        kept[starts[number] : starts[number + 1]] = values[block][rows[block]]

    on_blocks(copy, len(rows))
    return kept


def release_unused_memory() -> None:
    """Give freed memory back to the system. Only a large file leaves much, and it loads Arrow."""
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
