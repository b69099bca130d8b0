"""Many cells with few distinct texts, each of which is looked at only once."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from veilmine_common.ragged import Ints, Mask


@dataclass(frozen=True, eq=False)
class Column:
    # Each cell's position in `texts`.
    codes: Ints
    texts: list[str]

    def __len__(self) -> int:
        return len(self.codes)

    def cells(self) -> list[str]:
        return list(map(self.texts.__getitem__, self.codes.tolist()))

    def where(self, holds: Callable[[str], object]) -> Mask:
        return np.fromiter(map(holds, self.texts), np.bool_, len(self.texts))[self.codes]

    def mapped(self, change: Callable[[str], str]) -> "Column":
        changed = list(map(change, self.texts))
        if changed == self.texts:
            return self
        coder = Coder()
        coder.add(changed)
        merged = coder.column()
        return Column(merged.codes[self.codes], merged.texts)

    def at(self, rows: Ints | Mask | slice) -> Self:
        return type(self)(self.codes[rows], self.texts)


class Coder:
    def __init__(self) -> None:
        self._code_of_text: defaultdict[str, int] = defaultdict(itertools.count().__next__)
        self._codes = array("i")

    def add(self, cells: Iterable[str]) -> None:
        self._codes.extend(map(self._code_of_text.__getitem__, cells))

    def add_column(self, column: Column) -> None:
        self._codes.frombytes(self.codes_of(column).tobytes())

    def codes_of(self, column: Column) -> Ints:
        """Its cells in this coder's own codes. Only the texts are remembered."""
        return np.fromiter(map(self._code_of_text.__getitem__, column.texts), np.intc)[column.codes]

    def column(self) -> Column:
        return Column(np.asarray(self._codes), list(self._code_of_text))


def coded_lists(lists: Iterable[Sequence[str]]) -> tuple[Ints, Column]:
    """The length of each list, and all their cells."""
    coder, lengths = Coder(), array("i")
    for cells in lists:
        coder.add(cells)
        lengths.append(len(cells))
    return np.asarray(lengths), coder.column()


def groups_of(columns: Sequence[Ints]) -> Ints:
    """A number for each row, the same for rows that agree in all of these columns."""
    groups = columns[0]
    for column in columns[1:]:
        pairs = groups.astype(np.int64) << 32 | column
        groups = np.unique(pairs, return_inverse=True)[1].astype(np.int32)
    return groups
