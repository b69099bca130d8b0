"""How anonymous a table is, given its classes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilmine.io.column import groups_of
from veilmine.phrasing import counted
from veilmine.tables.exposure import are_gaps, exposed_classes
from veilmine.tables.guarantee import ROUNDING, Guarantee
from veilmine.tables.identity import people_in
from veilmine.tables.tally import Tally
from veilmine.tables.values import Values
from veilmine_common.ragged import Ints, Mask


@dataclass(frozen=True)
class Protection:
    """Of one sensitive column. Each figure is that of the worst class."""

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
        return self.classes / sum(size * count for size, count in self.class_sizes.items())

    def shortfalls(self, asked: Guarantee) -> list[str]:
        found = [f"k = {self.k:,}"] * (self.k < asked.k)
        return found + [text for column in self.sensitive for text in column.shortfalls(asked)]


def classes_of(columns: Sequence[Ints]) -> Ints:
    """Numbered from 0, with none left out."""
    return np.unique(groups_of(columns), return_inverse=True)[1].astype(np.int32)


def measure(
    classes: Ints,
    people: Ints,
    sensitive: Sequence[Values],
    asked: Guarantee,
    is_suppressed: Mask | None = None,
) -> Anonymity:
    """`asked` only says for which l to find c, and for which dLink the probability.

    A class of suppressed rows is not judged, though its values are still the table's.
    """
    members, rows = classes_of([classes, people]), np.bincount(classes)
    judged = np.ones(len(rows), np.bool_)
    if is_suppressed is not None:
        judged[classes[is_suppressed]] = False
    sizes, counts = np.unique(people_in(classes, members)[judged], return_counts=True)

    def with_exposure(values: Values) -> Protection:
        tally = Tally(classes, values)
        is_exposed = exposed_classes(classes, values, members) | (tally.distinct == 1)
        exposed = int(rows[is_exposed & judged].sum())
        return replace(protection(tally, values, asked, judged), nearly_revealed_rows=exposed)

    is_judged = judged[classes]
    return Anonymity(
        int(rows[judged].sum()),
        dict(zip(sizes.tolist(), counts.tolist(), strict=True)),
        tuple(map(with_exposure, sensitive)),
        len(np.unique(people[is_judged])),
        float((np.bincount(members)[members] / rows[classes])[is_judged].max()),
    )


def protection(tally: Tally, values: Values, asked: Guarantee, judged: Mask) -> Protection:
    recursive_l, link = max(2, int(asked.l)), asked.dlink
    return Protection(
        values.title,
        int(tally.distinct[judged].min()),
        int(tally.distinct_among(~are_gaps(values))[judged].min()),
        math.exp(tally.entropies()[judged].min()),
        float(tally.dominances(recursive_l)[judged].max()),
        recursive_l,
        float(tally.distances()[judged].max()),
        int(tally.sizes[judged & (tally.distinct == 1)].sum()),
        float(tally.link_chances(link.values, link.other_rows)[judged].min()) if link else None,
    )


# A printed figure never claims more than the table has.
def rounded_down(figure: float) -> str:
    return f"{math.floor(figure * 1000 + 1e-10) / 1000:.10g}"


def rounded_up(figure: float) -> str:
    return f"{math.ceil(figure * 1000 - 1e-10) / 1000:.10g}" if figure < math.inf else "none"
