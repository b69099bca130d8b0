"""The forms of a release, which decide what cell goes into what row.

A generalised release has each class's cells in place of the quasi-identifiers. Bucketisation and
slicing keep exact values, and cut the links between groups of columns by shuffling each group
within its class, or bucket.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from veilmine.anonymity.limits import LISTED_COMBINATIONS, SAMPLED_COMBINATIONS
from veilmine.anonymity.measures import classes_of
from veilmine.anonymity.recoding import Recoding
from veilmine.anonymity.release import Arrangement, Buckets, ReleasedCells
from veilmine.anonymity.request import AnonymityRequest, Roles
from veilmine.anonymity.values import RankedColumn, RowNumbers, as_cells, distinct_pairs
from veilmine.io.names import name_key
from veilmine.randomness import secret_permutation, secret_words
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, pair_keys

# To measure how two columns are associated, numbers go into this many quantiles. Twice as many of
# the commonest categories stay apart.
_BINS = 10


def generalized(roles: Roles, masked: Sequence[RankedColumn], recoding: Recoding) -> Arrangement:
    """Arrange the rows in a secret order, each with its class's quasi-identifier cells."""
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
    """Arrange the rows in numbered buckets, with each group of columns shuffled on its own.

    The columns outside `groups` are one more group, so no quasi-identifier stays tied to a
    sensitive value.
    """
    # In the search's order, a bucket's number would tell how the cuts were made.
    buckets = secret_permutation(int(recoding.classes.max()) + 1)[recoding.classes]
    order = secret_permutation(len(buckets))
    rows = recoding.rows[_shuffled_within(buckets)[order]]
    cells = _other_cells(roles, masked, rows)
    others = [tuple(title for title in roles.titles if title in cells)] if cells else []
    quasi = {values.title: values for values in roles.quasi}
    for group in groups:
        own_rows = recoding.rows[_shuffled_within(buckets)[order]]
        cells |= {title: as_cells(quasi[title].at(own_rows)) for title in group}

    title = "bucket"
    while title in map(name_key, roles.titles):
        title += " number"
    parts = [[quasi[title].ranks[recoding.rows] for title in group] for group in groups]
    rest = [values.ranks for values in (*roles.sensitive, *masked)]
    rest += [column.codes for column in roles.keep.values()]
    whole = [*parts, [codes[recoding.rows] for codes in rest]] if rest else parts
    summary = Buckets(
        title,
        (*map(tuple, groups), *others),
        _fake_ratio(buckets, parts),
        _fake_ratio(buckets, whole),
    )
    cells = {title: np.sort(buckets)[order] + 1, **_in_order(roles, cells)}
    return Arrangement(cells, rows, [title], summary)


def only_shuffled(roles: Roles, masked: Sequence[RankedColumn]) -> Arrangement:
    """Arrange the rows of a table without quasi-identifiers in a secret order."""
    rows = secret_permutation(len(roles.source.table)).astype(np.intp)
    return Arrangement(_in_order(roles, _other_cells(roles, masked, rows)), rows)


def column_groups(request: AnonymityRequest, roles: Roles) -> list[list[str]]:
    """The groups of quasi-identifiers that stay together in a bucket."""
    if request.form != "sliced":
        return [[values.title for values in roles.quasi]]
    groups = [[roles.quasi_title(name, "slices") for name in some] for some in request.slices]
    named = [title for group in groups for title in group]
    if twice := [title for title in named if named.count(title) > 1]:
        raise InputError(f"`slices=` names {twice[0]} twice. Give each column one slice.")
    return [*filter(None, groups), *_paired([v for v in roles.quasi if v.title not in named])]


def _other_cells(
    roles: Roles, masked: Sequence[RankedColumn], rows: RowNumbers
) -> dict[str, ReleasedCells]:
    """The sensitive, masked and kept cells of these rows."""
    # A column that is sensitive and masked comes twice, and the masked one wins.
    cells: dict[str, ReleasedCells] = {
        v.title: as_cells(v.at(rows)) for v in (*roles.sensitive, *masked)
    }
    return cells | {title: column.at(rows.astype(np.int32)) for title, column in roles.keep.items()}


def _in_order(roles: Roles, cells: dict[str, ReleasedCells]) -> dict[str, ReleasedCells]:
    return {title: cells[title] for title in roles.titles}


def _shuffled_within(buckets: Ints) -> NDArray[np.intp]:
    """The rows, bucket by bucket, in a new secret order each time."""
    return np.lexsort((secret_words(len(buckets)), buckets))


def _paired(columns: Sequence[RankedColumn]) -> list[list[str]]:
    """Pair the most associated columns, as those links are worth most and show least."""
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


def _fake_ratio(buckets: Ints, groups: Sequence[Sequence[Ints]]) -> float:
    """The fake-to-original ratio, for groups of columns that are shuffled within buckets.

    It counts the distinct combinations that some bucket offers and nobody has, for each that
    somebody has.
    """
    if len(groups) == 1:
        return 0.0
    parts = [classes_of(columns) for columns in groups]
    originals = int(classes_of(parts).max()) + 1
    by_group = [_BucketValues(buckets, part) for part in parts]
    counts = np.prod([group.counts for group in by_group], axis=0, dtype=np.float64)
    if counts.sum() <= LISTED_COMBINATIONS:
        return _count_by_listing(by_group) / originals - 1
    return max(0.0, _count_by_sampling(by_group, counts) / originals - 1)


class _BucketValues:
    """The distinct values of one group of columns in each bucket."""

    def __init__(self, buckets: Ints, part: Ints) -> None:
        owners, self.values = distinct_pairs(buckets, part)
        self.counts = np.bincount(owners)
        self.starts = np.cumsum(self.counts) - self.counts
        self._by_value = np.sort(pair_keys(self.values, owners))

    def buckets_with(self, value: int) -> NDArray[np.int64]:
        """The buckets that have a value, ascending, each as `value << 32 | bucket`."""
        start, stop = np.searchsorted(self._by_value, [value << 32, value + 1 << 32])
        return self._by_value[start:stop]


def _count_by_listing(by_group: Sequence[_BucketValues]) -> int:
    """Count exactly the distinct combinations that the buckets offer."""
    buckets = np.arange(len(by_group[0].counts))
    combinations = np.zeros(len(buckets), np.int32)
    for group in by_group:
        counts = group.counts[buckets]
        firsts = group.starts[buckets] - (np.cumsum(counts) - counts)
        values = group.values[np.repeat(firsts, counts) + np.arange(counts.sum())]
        combinations = classes_of([np.repeat(combinations, counts), values.astype(np.int32)])
        buckets = np.repeat(buckets, counts)
    return int(combinations.max()) + 1


def _count_by_sampling(by_group: Sequence[_BucketValues], counts: NDArray[np.float64]) -> float:
    """Karp and Luby's estimate: a combination that m buckets offer counts 1/m in each."""
    rng, weight = np.random.default_rng(0), 0.0
    for bucket in rng.choice(len(counts), SAMPLED_COMBINATIONS, p=counts / counts.sum()):
        values = (
            int(group.values[group.starts[bucket] + rng.integers(group.counts[bucket])])
            for group in by_group
        )
        shortest, *others = sorted(map(_BucketValues.buckets_with, by_group, values), key=len)
        matching = shortest & 0xFFFFFFFF
        for pairs in others:
            wanted = pairs[0] >> 32 << 32 | matching
            matching = matching[pairs[np.searchsorted(pairs, wanted) % len(pairs)] == wanted]
        weight += 1 / len(matching)
    return float(counts.sum()) * weight / SAMPLED_COMBINATIONS
