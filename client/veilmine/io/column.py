"""Columns of text as codes, so that each distinct text is looked at once."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from veilmine.io.blocks import GrowingArray, blocks, on_blocks, selected
from veilmine_common.ragged import Ints, Mask

_Value = TypeVar("_Value", bound=np.generic)


@dataclass(frozen=True, eq=False)
class PackedTexts(Sequence[str]):
    """Many texts in one string, which takes a third of the memory of a string for each."""

    # As `newline_delimited` gives it.
    whole: str
    # Of the line break before each text, and then of the last one.
    breaks: Ints

    def __len__(self) -> int:
        return len(self.breaks) - 1

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at := range(len(self))[at], range):
            return list(map(self.__getitem__, at))
        return self.whole[self.breaks[at] + 1 : self.breaks[at + 1]]

    def __iter__(self) -> Iterator[str]:
        for block in blocks(len(self)):
            start, stop = self.breaks[[block.start, min(block.stop, len(self))]]
            yield from self.whole[start + 1 : stop].split("\n")


def newline_delimited(texts: Sequence[str]) -> str:
    """The texts, each between line breaks, so that one search goes through them all."""
    return texts.whole if isinstance(texts, PackedTexts) else "\n".join(["", *texts, ""])


@dataclass(frozen=True, eq=False)
class Column:
    """A column of text: some texts, and for each cell the position of its own."""

    # Each cell's position in `texts`.
    codes: Ints
    texts: Sequence[str]
    # Whether it is known that no text is listed twice.
    has_distinct_texts: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    def cells(self) -> list[str]:
        return list(map(self.texts.__getitem__, self.codes.tolist()))

    def where(self, holds: Callable[[str], object]) -> Mask:
        """Which cells have a text for which this holds."""
        marks = np.fromiter(map(holds, self.texts), np.bool_, len(self.texts))
        if marks.all() or not marks.any():
            return np.ones(len(self), np.bool_) if marks.any() else np.zeros(len(self), np.bool_)
        return looked_up(marks, self.codes)

    def mapped(self, change: Callable[[str], str]) -> "Column":
        """The column with each text changed. Texts that become equal get one code."""
        changed = list(map(change, self.texts))
        if changed == list(self.texts):
            return self
        coder = Coder()
        coder.add(changed)
        merged = coder.column()
        return Column(looked_up(merged.codes, self.codes), merged.texts)

    def at(self, rows: Ints | Mask | slice) -> Self:
        return type(self)(selected(self.codes, rows), self.texts)

    def compacted(self) -> Self:
        """The column with only the texts that some cell has, in the order of first use."""
        codes, used = by_first_use(self.codes, len(self.texts))
        return type(self)(codes, [self.texts[at] for at in used.tolist()])


class Coder:
    """A builder of a `Column`, which gives each new text the next code."""

    def __init__(self) -> None:
        self._code_of_text: defaultdict[str, int] = defaultdict(itertools.count().__next__)
        self._codes = array("i")

    def add(self, cells: Iterable[str]) -> None:
        self._codes.extend(map(self._code_of_text.__getitem__, cells))

    def add_column(self, column: Column) -> None:
        self._codes.frombytes(self.codes_of(column).tobytes())

    def codes_of(self, column: Column) -> Ints:
        """The column's cells in this coder's own codes. Only the texts are remembered."""
        codes = np.fromiter(map(self._code_of_text.__getitem__, column.texts), np.intc)
        return looked_up(codes, column.codes)

    def __len__(self) -> int:
        return len(self._code_of_text)

    def column(self) -> Column:
        return Column(np.asarray(self._codes), list(self._code_of_text))


class Stack:
    """A column that is built from parts, one under the other, in as few bytes as it needs."""

    def __init__(self, parts: Iterable[Column] = ()) -> None:
        self._coder, self._parts = Coder(), GrowingArray()
        for part in parts:
            self.add(part)

    def add(self, part: Column) -> None:
        codes = self._coder.codes_of(part)
        self._parts.add(codes.astype(np.int16) if len(self._coder) < 2**15 else codes)

    def column(self) -> Column:
        """The finished column. It can be taken only once."""
        column = Column(self._parts.array(), self._coder.column().texts, has_distinct_texts=True)
        del self._coder, self._parts
        return column


def looked_up(table: NDArray[_Value], codes: Ints) -> NDArray[_Value]:
    """`table[codes]`, in blocks, as numpy would first copy all the codes to a wider type."""
    found = np.empty(len(codes), dtype=table.dtype)
    on_blocks(lambda block: table.take(codes[block], out=found[block], mode="wrap"), len(codes))
    return found


def by_first_use(codes: Ints, count: int) -> tuple[NDArray[np.int32], Ints]:
    """The codes, renumbered in the order of their first use; and the old code of each."""
    firsts = np.full(count, len(codes), dtype=np.int32)
    # Of several writes to one place the last stays.
    firsts[codes[::-1]] = np.arange(len(codes), dtype=np.int32)[::-1]
    used = np.flatnonzero(firsts < len(codes))
    used = used[np.argsort(firsts[used])]
    firsts[used] = np.arange(len(used))
    return looked_up(firsts, codes), used


def coded_lists(lists: Iterable[Sequence[str]]) -> tuple[Ints, Column]:
    """The length of each list, and all their cells."""
    coder, lengths = Coder(), array("i")
    for cells in lists:
        coder.add(cells)
        lengths.append(len(cells))
    return np.asarray(lengths), coder.column()
