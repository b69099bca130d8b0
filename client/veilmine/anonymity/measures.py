"""Measuring how anonymous a table is, given its equivalence classes.

The search has its own versions of these sums. Sharing none of its code makes this a check on it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from veilmine.anonymity.exposure import are_gaps, exposed_classes
from veilmine.anonymity.guarantee import ROUNDING, Guarantee
from veilmine.anonymity.persons import people_in
from veilmine.anonymity.values import RankedColumn
from veilmine.io.grouping import groups_of
from veilmine.phrasing import counted
from veilmine_common.ragged import Floats, Ints, Mask, pair_keys


@dataclass(frozen=True)
class Protection:
    """How well one sensitive column is protected. Each figure is that of the worst class."""

    column: str
    l: int  # noqa: E741
    # The same as l, unless the column has gaps: then they do not count.
    l_without_missing: int
    entropy_l: float
    # The column is recursive (c, `recursive_l`)-diverse for any c above this one.
    c: float
    recursive_l: int
    t: float
    # In classes where everybody has the same value.
    revealed_rows: int
    # Only if dLink was asked for.
    link_probability: float | None
    # Those rows, and the rows in classes that the default protection would not allow.
    nearly_revealed_rows: int = 0

    def shortfalls(self, asked: Guarantee) -> list[str]:
        """The figures that miss a guarantee, as phrases for a message."""
        found = []
        if asked.diversity == "entropy":
            if math.log(self.entropy_l) < math.log(asked.l) - ROUNDING:
                found.append(f"entropy l = {rounded_down(self.entropy_l)}")
        elif self.l < asked.l:
            found.append(f"l = {self.l}")
        elif asked.limits_shares and self.l_without_missing < asked.l:
            found.append(f"l = {self.l_without_missing} without blanks")
        elif asked.limits_shares and self.nearly_revealed_rows:
            found.append(f"{counted(self.nearly_revealed_rows, 'row')} nearly revealed")
        elif asked.diversity == "recursive" and self.c >= asked.c:
            found.append(f"c = {rounded_up(self.c)}")
        if asked.t is not None and self.t > asked.t + ROUNDING:
            found.append(f"t = {rounded_up(self.t)}")
        chance = self.link_probability or 0
        if asked.dlink and chance < float(asked.dlink.probability) - ROUNDING:
            found.append(f"a dLink probability of {rounded_down(chance)}")
        return [f"{figure} in {self.column}" for figure in found]


@dataclass(frozen=True)
class Anonymity:
    """A table's measured k, l, t and re-identification risk."""

    rows: int
    # Each number of people that a class has, ascending, with the number of such classes.
    class_sizes: dict[int, int]
    sensitive: tuple[Protection, ...]
    people: int
    # The greatest share of a class's rows that are one person's.
    own_share: float
    # Rows with `*` for every quasi-identifier, in a table that was checked. `rows` has none.
    suppressed_rows: int = 0
    notes: tuple[str, ...] = ()

    @property
    def classes(self) -> int:
        return sum(self.class_sizes.values())

    @property
    def k(self) -> int:
        return min(self.class_sizes)

    @property
    def l(self) -> int | None:  # noqa: E743
        return min((column.l for column in self.sensitive), default=None)

    @property
    def t(self) -> float | None:
        return max((column.t for column in self.sensitive), default=None)

    @property
    def unique_rows(self) -> int:
        return self.class_sizes.get(1, 0)

    @property
    def highest_risk(self) -> float:
        """The chance of picking the right person, in the smallest class."""
        return 1 / self.k

    @property
    def average_risk(self) -> float:
        """The chance of picking the right person, averaged over all people."""
        return self.classes / sum(size * count for size, count in self.class_sizes.items())

    def shortfalls(self, asked: Guarantee) -> list[str]:
        """The figures that miss a guarantee, as phrases for a message."""
        found = [f"k = {self.k:,}"] if self.k < asked.k else []
        return found + [text for column in self.sensitive for text in column.shortfalls(asked)]


class ValueCounts:
    """How often each class has each sensitive value. A method gives one figure for each class."""

    def __init__(self, classes: Ints, values: RankedColumn) -> None:
        """`classes` numbers the rows' classes from 0, with none left out."""
        pairs, self._counts = np.unique(pair_keys(classes, values.ranks), return_counts=True)
        # One entry for each value in each class, ordered by class and then by value.
        self._classes, self._values = pairs >> 32, pairs & 0xFFFFFFFF
        self._totals, self._rows = np.bincount(values.ranks), len(classes)
        self._is_ordered = values.is_ordered
        self.sizes, self.distinct = np.bincount(classes), np.bincount(self._classes)
        self._starts = np.cumsum(self.distinct) - self.distinct

    def distinct_among(self, values: Mask) -> Floats:
        return self._by_class(values[self._values].astype(np.int8))

    def entropies(self) -> Floats:
        shares = self._counts / self.sizes[self._classes]
        return self._by_class(-shares * np.log(shares))

    def dominances(self, diversity: int) -> Floats:
        """The commonest value's rows, over those of the l-th commonest and all rarer ones."""
        counts = self._counts[np.lexsort((-self._counts, self._classes))]
        places = np.arange(len(counts)) - self._starts[self._classes]
        with np.errstate(divide="ignore"):
            ratios: Floats = counts[self._starts] / self._by_class(
                counts * (places >= diversity - 1)
            )
        return ratios

    def distances(self) -> Floats:
        """The earth mover's distance to the whole table, which t-closeness bounds."""
        # Shares are scaled by both sizes, to whole numbers, so that equal ones differ by 0.
        sizes, scale = self.sizes[self._classes], 1.0 * self.sizes * self._rows
        if not self._is_ordered:
            surplus = self._counts * self._rows - self._totals[self._values] * sizes
            return self._by_class(np.maximum(surplus, 0)) / scale

        # A class's running share is level from one of its values to the next.
        running = np.cumsum(self._totals)
        areas = np.append(0.0, np.cumsum(running))
        earlier = (np.cumsum(self.sizes) - self.sizes)[self._classes]
        levels = 1.0 * (np.cumsum(self._counts) - earlier) * self._rows
        starts, stops = self._values, np.roll(self._values, -1)
        stops[self._starts - 1] = len(running)
        crossings = np.clip(np.searchsorted(running, levels / sizes), starts, stops)
        work = levels * (2 * crossings - starts - stops)
        work += sizes * (areas[starts] + areas[stops] - 2 * areas[crossings])
        before_first = self.sizes * areas[starts[self._starts]]
        distances: Floats = (self._by_class(work) + before_first) / scale / max(1, len(running) - 1)
        return distances

    def link_chances(self, shared: int, other_rows: int | None) -> Floats:
        """The chance that another release has `shared` of the class's values in its region."""
        per_row = self.sizes[self._classes] / self._rows * self._totals[self._values] / self._rows
        with np.errstate(divide="ignore"):
            shows = -np.expm1(float(other_rows or self._rows) * np.log1p(-per_row))
        # By class: the chance of exactly 0, 1, ... shared values so far, and last that of enough.
        chances = np.zeros((len(self.sizes), shared + 1))
        chances[:, 0], place, open_ones = 1, 0, np.arange(len(self.sizes))
        while len(open_ones):
            moved = chances[open_ones, :-1] * shows[self._starts[open_ones] + place, None]
            chances[open_ones, :-1] -= moved
            chances[open_ones, 1:] += moved
            place += 1
            is_unsure = chances[open_ones, :-1].sum(axis=1) > 1e-17
            open_ones = open_ones[is_unsure & (self.distinct[open_ones] > place)]
        return chances[:, -1]

    def _by_class(self, amounts: NDArray[np.number]) -> Floats:
        return np.add.reduceat(amounts, self._starts, dtype=np.float64)


def measure(
    classes: Ints,
    people: Ints,
    sensitive: Sequence[RankedColumn],
    asked: Guarantee,
    is_suppressed: Mask | None = None,
) -> Anonymity:
    """Measure a table. `asked` only says for which l to find c, and which dLink to work out.

    A class of suppressed rows is not judged, though its values are still the table's.
    """
    members, rows = classes_of([classes, people]), np.bincount(classes)
    judged = np.ones(len(rows), np.bool_)
    if is_suppressed is not None:
        judged[classes[is_suppressed]] = False
    sizes, counts = np.unique(people_in(classes, members)[judged], return_counts=True)

    def with_exposure(values: RankedColumn) -> Protection:
        counts = ValueCounts(classes, values)
        is_exposed = exposed_classes(classes, values, members) | (counts.distinct == 1)
        exposed = int(rows[is_exposed & judged].sum())
        return replace(protection(counts, values, asked, judged), nearly_revealed_rows=exposed)

    row_is_judged = judged[classes]
    return Anonymity(
        int(rows[judged].sum()),
        dict(zip(sizes.tolist(), counts.tolist(), strict=True)),
        tuple(map(with_exposure, sensitive)),
        len(np.unique(people[row_is_judged])),
        float((np.bincount(members)[members] / rows[classes])[row_is_judged].max()),
    )


def protection(
    counts: ValueCounts, values: RankedColumn, asked: Guarantee, judged: Mask
) -> Protection:
    """Measure one sensitive column, in the worst of the `judged` classes."""
    recursive_l, link = max(2, int(asked.l)), asked.dlink
    return Protection(
        values.title,
        int(counts.distinct[judged].min()),
        int(counts.distinct_among(~are_gaps(values))[judged].min()),
        math.exp(counts.entropies()[judged].min()),
        float(counts.dominances(recursive_l)[judged].max()),
        recursive_l,
        float(counts.distances()[judged].max()),
        int(counts.sizes[judged & (counts.distinct == 1)].sum()),
        float(counts.link_chances(link.values, link.other_rows)[judged].min()) if link else None,
    )


def classes_of(columns: Sequence[Ints]) -> Ints:
    """Each row's equivalence class over these columns, numbered from 0 with none left out."""
    return np.unique(groups_of(columns), return_inverse=True)[1].astype(np.int32)


def rounded_down(figure: float) -> str:
    """A figure as text, where higher is safer. It never claims more than the table has."""
    return f"{math.floor(figure * 1000 + 1e-10) / 1000:.10g}"


def rounded_up(figure: float) -> str:
    """A figure as text, where lower is safer."""
    return f"{math.ceil(figure * 1000 - 1e-10) / 1000:.10g}" if figure < math.inf else "none"
