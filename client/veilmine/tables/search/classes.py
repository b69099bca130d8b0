"""The search: cut greedily, then anneal, cutting again on the way.

It is seeded, so a table always gets the same classes. Two releases with other classes could be
intersected. No secret rests on the seed.
"""

from collections.abc import Sequence

import numpy as np

from veilmine.tables.axes import Axis, Ranges, Tree
from veilmine.tables.guarantee import Guarantee
from veilmine.tables.search import moves
from veilmine.tables.search.building import rules_of, space_of, strata_of, value_count
from veilmine.tables.search.cuts import cut_all, new_bench
from veilmine.tables.search.space import Numbers
from veilmine.tables.values import Values
from veilmine_common.progress import OnProgress, Stage, ignore_progress
from veilmine_common.ragged import Ints

ROUNDS, SWEEPS, TRIES, HEAT, REACH, MODE, LARGEST, COOL, SMALL = 10, 8, 4, 0.3, 64, 0, 4, 1.0, 20000
_STEPS = 2**14


def find_classes(
    axes: Sequence[Axis],
    sensitive: Sequence[Values],
    guarantee: Guarantee,
    progress: OnProgress = ignore_progress,
) -> Ints:
    """A class for each row. The table as a whole must meet the guarantee."""
    rows = len(axes[0].ranks)
    if guarantee == Guarantee(guarantee.k):
        sensitive = ()
    space, rules = space_of(axes), rules_of(guarantee, sensitive, rows)
    strata, bench = strata_of(sensitive, rows), new_bench(rows, len(axes))
    of_row, largest = np.zeros(rows, np.int64), LARGEST * guarantee.k
    chance = np.random.default_rng(0)

    def cut() -> moves.Classes:
        order, sizes = np.argsort(of_row, kind="stable"), np.bincount(of_row)
        cut_all(space, rules, bench, strata, order, np.cumsum(sizes[sizes > 0]), of_row, largest, MODE)
        classes = moves.new_classes(of_row, len(axes), len(rules.totals))
        moves.link_all(space, rules, classes)
        return classes

    classes = cut()
    sweeps = SWEEPS * min(8, max(1, SMALL // rows))
    for done in range(ROUNDS):
        mean = classes.costs @ classes.sizes / rows
        for sweep in range(sweeps):
            left = 1 - (done * sweeps + sweep + 1) / (ROUNDS * sweeps)
            steps = np.exp(chance.random(_STEPS) * np.log(REACH)).astype(np.int64) * chance.choice([-1, 1], _STEPS)
            allowances = chance.exponential(HEAT * mean * left**COOL, _STEPS) + 1e-9
            moves.sweep(space, rules, classes, _order(axes, chance), steps, allowances, 0, TRIES, largest, 200 * rows, MODE)
        classes = cut()
    return of_row.astype(np.int32)


def _order(axes: Sequence[Axis], chance: np.random.Generator) -> Numbers:
    rows = len(axes[0].ranks)
    row_bits = rows.bit_length()
    room = 63 - row_bits
    tables = [np.zeros(value_count(axis), np.int64) for axis in axes]
    columns = chance.permutation(len(axes))
    for is_fine in (False, True):
        for column in columns:
            axis = axes[column]
            codes = np.arange(value_count(axis))
            if not is_fine and isinstance(axis, Ranges):
                codes = (axis.positions * 2 ** chance.uniform(1, 5) + chance.random()).astype(np.int64)
            elif not is_fine and isinstance(axis, Tree):
                starts = axis.starts[:, chance.integers(max(1, axis.starts.shape[1] - 2))]
                codes = np.cumsum(starts == codes) - 1
                codes = chance.permutation(codes[-1] + 1)[codes]
            elif not is_fine:
                codes = chance.permutation(codes)
            bits = int(codes.max()).bit_length()
            used = min(bits, room)
            room -= used
            tables[column] |= codes >> (bits - used) << (room + row_bits)
    keys = np.arange(rows)
    for axis, table in zip(axes, tables, strict=True):
        keys |= table[axis.ranks]
    keys.sort()
    return keys & (2**row_bits - 1)
