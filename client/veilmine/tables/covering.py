"""Which people a generalised cell could stand for. A set of people is the bits of an integer."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from veilmine.io.dates import as_days, parse_date
from veilmine.io.names import name_key, split_names
from veilmine.io.numbers import exact_number
from veilmine.tables.axes import ANYTHING, RARE
from veilmine.tables.hierarchy import Hierarchy
from veilmine.tables.values import MISSING, Values
from veilmine_common.ragged import Mask

# ARX leaves an end out by turning its bracket.
_RANGE = re.compile(r"([\[\](])([^,]+), ?([^,]+)([\[\])])")
_REMEMBERED_CELLS = 2**12


def as_bits(people: Mask) -> int:
    return int.from_bytes(np.packbits(people).tobytes(), "little")


class Coverage:
    """Of one column of one release."""

    def __init__(self, people: Values, hierarchy: Hierarchy | None, cells: Iterable[str]) -> None:
        self._people = people
        self._ranks_of_name = defaultdict(list)
        paths = hierarchy.paths(people) if hierarchy else [()] * len(people.texts)
        for rank, (text, path) in enumerate(zip(people.texts, paths, strict=True)):
            for name in {text, text or MISSING, *path}:
                self._ranks_of_name[name_key(name)].append(rank)
        self._codes = list(filter(None, people.texts))
        self._is_rare = np.ones(len(people.texts), np.bool_)
        for cell in cells:
            self._is_rare[self._named(cell)] = False
        self.people_in = lru_cache(_REMEMBERED_CELLS)(self._people_in)

    def _people_in(self, cell: str) -> int:
        covered = np.full(len(self._people.texts), cell == ANYTHING)
        covered[self._named(cell)] = True
        if RARE in _members(cell):
            covered |= self._is_rare
        elif self._people.kind == "postcode" and cell.endswith("*"):
            prefix = cell.rstrip("*")
            ends = (bisect_left(self._codes, text) for text in (prefix, prefix + "\uffff"))
            covered[slice(*ends)] = True
        elif self._people.is_ordered:
            covered[self._span(cell)] = True
        return as_bits(covered[self._people.ranks])

    def _named(self, cell: str) -> list[int]:
        keys = map(name_key, {cell, *_members(cell)})
        return [rank for key in keys for rank in self._ranks_of_name.get(key, ())]

    def _span(self, cell: str) -> slice:
        match = _RANGE.fullmatch(cell)
        opening, first, last, closing = match.groups() if match else ("[", cell, cell, "]")
        low, high, positions = self._position(first), self._position(last), self._people.positions
        if low is None or high is None:
            return slice(0)
        start = positions.searchsorted(low, "left" if opening == "[" else "right")
        return slice(start, positions.searchsorted(high, "right" if closing == "]" else "left"))

    def _position(self, text: str) -> float | None:
        if self._people.kind == "date":
            return as_days(moment) if (moment := parse_date(text)) else None
        return None if (number := exact_number(text)) is None else float(number)


def _members(cell: str) -> tuple[str, ...]:
    return split_names(cell[1:-1]) if cell.startswith("{") and cell.endswith("}") else (cell,)
