"""The forms of a release: which cell goes into which row."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from veilmine.anonymity.limits import LISTED_COMBINATIONS, SAMPLED_COMBINATIONS
from veilmine.anonymity.measures import classes_of
from veilmine.anonymity.recoding import Recoding
from veilmine.anonymity.release import Arrangement, Buckets, ReleasedCells
from veilmine.anonymity.request import AnonymityRequest, Roles
from veilmine.anonymity.values import RankedColumn, Rows, as_cells
from veilmine.io.names import name_key
from veilmine.randomness import secret_permutation, secret_words
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints

_BINS = 10


def generalized(roles: Roles, masked: Sequence[RankedColumn], recoding: Recoding) -> Arrangement:
    order, titles = secret_permutation(len(recoding.rows)), [v.title for v in roles.quasi]
    cells = _other_cells(roles, masked, recoding.rows[order])
    cells |= {title: column.at(order) for title, column in zip(titles, recoding.cells, strict=True)}
    return Arrangement(_in_order(roles, cells), recoding.rows[order], titles)


def in_buckets(
    roles: Roles,
    masked: Sequence[RankedColumn],
    recoding: Recoding,
    groups: Sequence[Sequence[str]],
) -> Arrangement:
    """All other columns are one more group, so no quasi-identifier stays tied to a secret."""
    # In the search's order, a bucket's number would tell how the cuts were made.
    buckets = secret_permutation(int(recoding.classes.max()) + 1)[recoding.classes]
    order = secret_permutation(len(buckets))
    rows = recoding.rows[shuffled_within(buckets)[order]]
    cells = _other_cells(roles, masked, rows)
    others = [tuple(title for title in roles.titles if title in cells)] * bool(cells)
    quasi = {values.title: values for values in roles.quasi}
    for group in groups:
        own_rows = recoding.rows[shuffled_within(buckets)[order]]
        cells |= {title: as_cells(quasi[title].at(own_rows)) for title in group}

    title = "bucket"
    while title in map(name_key, roles.titles):
        title += " number"
    parts = [[quasi[title].ranks[recoding.rows] for title in group] for group in groups]
    rest = [values.ranks for values in (*roles.sensitive, *masked)]
    rest += [column.codes for column in roles.keep.values()]
    whole = parts + [[codes[recoding.rows] for codes in rest]] * bool(rest)
    summary = Buckets(
        title,
        (*map(tuple, groups), *others),
        fake_ratio(buckets, parts),
        fake_ratio(buckets, whole),
    )
    cells = {title: np.sort(buckets)[order] + 1, **_in_order(roles, cells)}
    return Arrangement(cells, rows, [title], summary)


def only_shuffled(roles: Roles, masked: Sequence[RankedColumn]) -> Arrangement:
    rows = secret_permutation(len(roles.source.table)).astype(np.intp)
    return Arrangement(_in_order(roles, _other_cells(roles, masked, rows)), rows)


def column_groups(request: AnonymityRequest, roles: Roles) -> list[list[str]]:
    """The quasi-identifiers that stay together in a bucket."""
    if request.form != "sliced":
        return [[values.title for values in roles.quasi]]
    groups = [[roles.quasi_title(name, "slices") for name in some] for some in request.slices]
    named = [title for group in groups for title in group]
    if twice := [title for title in named if named.count(title) > 1]:
        raise InputError(f"`slices=` names {twice[0]} twice. Give each column one slice.")
    return [*filter(None, groups), *paired([v for v in roles.quasi if v.title not in named])]


def _other_cells(
    roles: Roles, masked: Sequence[RankedColumn], rows: Rows
) -> dict[str, ReleasedCells]:
    # A column that is sensitive and masked comes twice, and the masked one wins.
    cells: dict[str, ReleasedCells] = {
        v.title: as_cells(v.at(rows)) for v in (*roles.sensitive, *masked)
    }
    return cells | {title: column.at(rows.astype(np.int32)) for title, column in roles.keep.items()}


def _in_order(roles: Roles, cells: dict[str, ReleasedCells]) -> dict[str, ReleasedCells]:
    return {title: cells[title] for title in roles.titles}


def shuffled_within(buckets: Ints) -> NDArray[np.intp]:
    """The rows, bucket by bucket, in a new secret order each time."""
    return np.lexsort((secret_words(len(buckets)), buckets))


def paired(columns: Sequence[RankedColumn]) -> list[list[str]]:
    """The most associated columns two by two, as those links are worth most and show least."""
    binned = {values.title: _binned(values) for values in columns}
    pairs = itertools.combinations(binned, 2) if len(binned) > 2 else ()
    groups: list[list[str]] = []
    for pair in sorted(pairs, key=lambda pair: -_association(binned[pair[0]], binned[pair[1]])):
        if not any(title in group for title in pair for group in groups):
            groups.append(list(pair))
    return groups + [[title] for title in binned if not any(title in group for group in groups)]


def _binned(values: RankedColumn) -> Ints:
    counts = np.bincount(values.ranks)
    if values.kind == "category":
        bins = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), 2 * _BINS)
    else:
        bins = (np.cumsum(counts) - counts) * _BINS // len(values.ranks)
    return classes_of([bins[values.ranks]])


def _association(one: Ints, other: Ints) -> float:
    """Cramér's V, squared."""
    height, width = int(one.max()) + 1, int(other.max()) + 1
    joint = np.bincount(one * width + other, minlength=height * width).reshape(height, width)
    contingency = (joint**2 / np.outer(joint.sum(axis=1), joint.sum(axis=0))).sum() - 1
    return float(contingency / max(1, min(height, width) - 1))


def fake_ratio(buckets: Ints, groups: Sequence[Sequence[Ints]]) -> float:
    """Distinct combinations that some bucket offers and nobody has, for each that somebody has."""
    parts = [classes_of(columns) for columns in groups]
    originals = int(classes_of(parts).max()) + 1
    groups_values = [_BucketValues(buckets, part) for part in parts]
    counts = np.prod([group.counts for group in groups_values], axis=0, dtype=np.float64)
    if len(groups_values) == 1:
        return 0.0
    if counts.sum() <= LISTED_COMBINATIONS:
        return _count_by_listing(groups_values) / originals - 1
    return max(0.0, _count_by_sampling(groups_values, counts) / originals - 1)


class _BucketValues:
    """The distinct values of one group of columns in each bucket."""

    def __init__(self, buckets: Ints, part: Ints) -> None:
        pairs = np.unique(buckets.astype(np.int64) << 32 | part)
        self.values, self.counts = pairs & 0xFFFFFFFF, np.bincount(pairs >> 32)
        self.starts = np.cumsum(self.counts) - self.counts
        self._by_value = np.sort(self.values << 32 | pairs >> 32)

    def buckets_with(self, value: int) -> NDArray[np.int64]:
        start, stop = np.searchsorted(self._by_value, [value << 32, value + 1 << 32])
        return self._by_value[start:stop]


def _count_by_listing(groups_values: Sequence[_BucketValues]) -> int:
    buckets = np.arange(len(groups_values[0].counts))
    combinations = np.zeros(len(buckets), np.int32)
    for group in groups_values:
        counts = group.counts[buckets]
        firsts = group.starts[buckets] - (np.cumsum(counts) - counts)
        values = group.values[np.repeat(firsts, counts) + np.arange(counts.sum())]
        combinations = classes_of([np.repeat(combinations, counts), values.astype(np.int32)])
        buckets = np.repeat(buckets, counts)
    return int(combinations.max()) + 1


def _count_by_sampling(
    groups_values: Sequence[_BucketValues], counts: NDArray[np.float64]
) -> float:
    """Karp and Luby's estimate: a combination that m buckets offer counts 1/m in each."""
    rng, weight = np.random.default_rng(0), 0.0
    for bucket in rng.choice(len(counts), SAMPLED_COMBINATIONS, p=counts / counts.sum()):
        values = (
            int(group.values[group.starts[bucket] + rng.integers(group.counts[bucket])])
            for group in groups_values
        )
        shortest, *others = sorted(map(_BucketValues.buckets_with, groups_values, values), key=len)
        matching = shortest & 0xFFFFFFFF
        for pairs in others:
            wanted = pairs[0] >> 32 << 32 | matching
            matching = matching[pairs[np.searchsorted(pairs, wanted) % len(pairs)] == wanted]
        weight += 1 / len(matching)
    return float(counts.sum()) * weight / SAMPLED_COMBINATIONS
