"""The composition attack: intersecting what two releases allow a person's sensitive value to be.

A set of people is held as the bits of an integer.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import and_, or_

import numpy as np

from veilmine.anonymity.generalization import ANYTHING, RARE
from veilmine.anonymity.hierarchy import Hierarchy, HierarchySource
from veilmine.anonymity.limits import ATTACK_BITS, ATTACKED_PEOPLE
from veilmine.anonymity.measures import classes_of
from veilmine.anonymity.persons import middle_rows
from veilmine.anonymity.request import AnonymityRequest, Roles
from veilmine.anonymity.source import (
    InputTable,
    TableFile,
    TableSource,
    names_of,
    with_encoding,
)
from veilmine.anonymity.values import MISSING, RankedColumn, distinct_pairs
from veilmine.io.dates import as_days, parse_date
from veilmine.io.names import Names, name_key, split_names
from veilmine.io.numbers import exact_number
from veilmine.phrasing import counted
from veilmine_common.errors import InputError
from veilmine_common.ragged import Mask

# ARX leaves an end out by turning its bracket.
_RANGE = re.compile(r"([\[\](])([^,]+), ?([^,]+)([\[\])])")
_REMEMBERED_CELLS = 2**12


@dataclass(frozen=True)
class Pinned:
    """The number of people left with only their true value: by each release, and by both."""

    first: int
    second: int
    both: int


@dataclass(frozen=True)
class CompositionRisk:
    """What the composition attack learns from two releases."""

    # Those who fit a class in both releases.
    people: int
    # By an attacker who allows every class that fits the person, and so is never wrong.
    certain: Pinned
    # By one who bets on the likeliest class, as classes may overlap.
    likely: Pinned
    notes: tuple[str, ...]


def composition_risk(
    people: TableSource,
    first: TableSource,
    second: TableSource,
    *,
    quasi: Names,
    sensitive: Names,
    person: Names = (),
    hierarchies: Mapping[str, HierarchySource] | None = None,
    types: Mapping[str, str] | None = None,
    encoding: str | None = None,
) -> CompositionRisk:
    """Attack two generalised releases. `people` has the original rows of those who are in both."""
    quasi, sensitive = names_of(quasi), names_of(sensitive)
    if not quasi or len(sensitive) != 1:
        raise InputError("The attack needs `quasi=`, and one column in `sensitive=`.")
    table = with_encoding(people, encoding)
    roles = Roles(AnonymityRequest(table, quasi, sensitive, names_of(person), types, hierarchies))
    releases = [_AttackedRelease(source, roles) for source in (first, second)]
    one_each = middle_rows(roles.people, roles.sensitive[0].ranks)
    count = len(one_each)
    most = min(ATTACKED_PEOPLE, ATTACK_BITS // sum(len(each.cells) for each in releases))
    sample, notes = np.random.default_rng(0).permutation(one_each)[:most], roles.source.notes
    if count > most:
        notes.append(f"The attack took a sample of {most:,} of the {count:,} people.")
    fitting = [
        release.fitting([values.at(sample) for values in roles.quasi]) for release in releases
    ]
    found = reduce(and_, (reduce(or_, classes) for classes in fitting))
    advice = "Give only the people who are in both, and each `hierarchies=` that the releases used."
    if not found:
        raise InputError(f"Nobody in {roles.source.table.name} fits both releases. {advice}")
    if unmatched := len(sample) - found.bit_count():
        notes.append(
            f"Left out {counted(unmatched, 'row')} that a release has no class for. {advice}"
        )
    truth = roles.sensitive[0].at(sample)
    likeliest = list(map(_AttackedRelease.likeliest, releases, fitting))
    return CompositionRisk(
        found.bit_count(),
        _pinned(releases, fitting, truth, found),
        _pinned(releases, likeliest, truth, found),
        tuple(notes),
    )


class _AttackedRelease:
    """A generalised release as the attacker reads it: its classes, their cells and their values."""

    def __init__(self, release: TableSource, roles: Roles) -> None:
        source = InputTable(release, roles.titles, has_options=isinstance(release, TableFile))
        sensitive, self._roles = roles.sensitive[0], roles
        if source.table.has("bucket") and not roles.source.table.has("bucket"):
            raise InputError(
                f"{source.table.name} is bucketized or sliced, and the attack is on generalized "
                "releases. Give two of those."
            )
        columns = [source.table.column(values.title) for values in roles.quasi]
        classes = classes_of([column.codes for column in columns])
        _, firsts, self._sizes = np.unique(classes, return_index=True, return_counts=True)
        self._texts = [column.texts for column in columns]
        samples = (column.at(firsts.astype(np.int32)).cells() for column in columns)
        self.cells = list(zip(*samples, strict=True))
        values = source.values(source.table.position(sensitive.title), sensitive.kind)
        keys = list(map(name_key, values.texts))
        self.classes_of_value: dict[str, list[int]] = defaultdict(list)
        numbers, ranks = distinct_pairs(classes, values.ranks)
        for number, rank in zip(numbers.tolist(), ranks.tolist(), strict=True):
            self.classes_of_value[keys[rank]].append(number)

    def fitting(self, people: Sequence[RankedColumn]) -> list[int]:
        """For each class, the people whom its cells cover."""
        columns = [
            _Coverage(values, self._roles.hierarchies.get(values.title), texts)
            for values, texts in zip(people, self._texts, strict=True)
        ]
        return [
            reduce(and_, (each.people_in(cell) for each, cell in zip(columns, cells, strict=True)))
            for cells in self.cells
        ]

    def likeliest(self, fitting: Sequence[int]) -> list[int]:
        """Put each person in one class only: that with most rows for each person whom it fits."""
        crowding = np.array([people.bit_count() for people in fitting]) / self._sizes
        own, placed = list(fitting), 0
        for number in np.argsort(crowding, kind="stable").tolist():
            own[number] &= ~placed
            placed |= own[number]
        return own


class _Coverage:
    """The people whom each generalised cell of one column could stand for."""

    def __init__(
        self, people: RankedColumn, hierarchy: Hierarchy | None, cells: Iterable[str]
    ) -> None:
        self._people = people
        self._ranks_of_name = defaultdict(list)
        paths = hierarchy.paths(people) if hierarchy else [()] * len(people.texts)
        for rank, (text, path) in enumerate(zip(people.texts, paths, strict=True)):
            for name in {text, text or MISSING, *path}:
                self._ranks_of_name[name_key(name)].append(rank)
        self._postcodes = list(filter(None, people.texts))
        # `(rare)` stands for the values that no cell of the release names.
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
            ends = (bisect_left(self._postcodes, text) for text in (prefix, prefix + "\uffff"))
            covered[slice(*ends)] = True
        elif self._people.is_ordered:
            covered[self._span(cell)] = True
        return _as_bits(covered[self._people.ranks])

    def _named(self, cell: str) -> list[int]:
        """The ranks of the values that a cell names: itself, in a set, or as their ancestor."""
        keys = map(name_key, {cell, *_members(cell)})
        return [rank for key in keys for rank in self._ranks_of_name.get(key, ())]

    def _span(self, cell: str) -> slice:
        """The ranks of the numbers or dates within a range."""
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


def _pinned(
    releases: Sequence[_AttackedRelease],
    members: Sequence[Sequence[int]],
    truth: RankedColumn,
    found: int,
) -> Pinned:
    """Count the pinned people, given whom the attacker allows in each class of each release."""
    rank_of_key = {name_key(text): rank for rank, text in enumerate(truth.texts)}
    # For each of the three attacks: who keeps the true value, and who keeps a false one.
    right, wrong = [0, 0, 0], [0, 0, 0]
    for key in {key for release in releases for key in release.classes_of_value}:
        one, other = (
            reduce(or_, (people[number] for number in release.classes_of_value.get(key, ())), 0)
            for release, people in zip(releases, members, strict=True)
        )
        have_it = _as_bits(truth.ranks == rank_of_key[key]) if key in rank_of_key else 0
        for attack, allowed in enumerate((one, other, one & other)):
            right[attack] |= allowed & have_it
            wrong[attack] |= allowed & ~have_it
    return Pinned(*((found & right[attack] & ~wrong[attack]).bit_count() for attack in range(3)))


def _members(cell: str) -> tuple[str, ...]:
    return split_names(cell[1:-1]) if cell.startswith("{") and cell.endswith("}") else (cell,)


def _as_bits(people: Mask) -> int:
    return int.from_bytes(np.packbits(people).tobytes(), "little")
