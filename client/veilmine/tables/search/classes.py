"""The search: cut greedily or gather, then anneal, cutting again on the way.

It is seeded, so a table always gets the same classes. Two releases with other classes could be
intersected. No secret rests on the seed.
"""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np

from veilmine.tables.axes import Axis, Tree
from veilmine.tables.guarantee import Guarantee
from veilmine.tables.identity import middle_rows
from veilmine.tables.search import moves
from veilmine.tables.search.bench import NO_GAIN, new_bench
from veilmine.tables.search.building import rules_of, space_of, strata_of
from veilmine.tables.search.cuts import cut_all
from veilmine.tables.search.gathering import gather
from veilmine.tables.search.neighbours import nearby_order
from veilmine.tables.search.space import Numbers
from veilmine.tables.values import Values
from veilmine_common.progress import OnProgress, Stage, ignore_progress
from veilmine_common.ragged import Ints

# Tuned on Adult. Twice the sweeps lower the loss by 2 to 5%.
ROUNDS, _SWEEPS = 10, 4
# A table with a fraction of these rows gets that many times the rounds, up to a point.
_SMALL_TABLE, _MOST_EXTRA = 20_000, 6
# At first a move may lose about this share of a row's mean cost, and at last nothing.
# With more sweeps to cool down in, it starts hotter.
_HEAT = 0.35
# How far apart in the order two rows may stand.
_REACH = 32


def find_classes(
    axes: Sequence[Axis],
    sensitive: Sequence[Values],
    people: Ints,
    guarantee: Guarantee,
    rounds: int = ROUNDS,
    progress: OnProgress = ignore_progress,
) -> Ints:
    """A class for each row, the same for all of a person's. The table must meet the guarantee.

    In two classes, a person's rows would narrow each other's cells for whoever can link them.
    """
    rows = int(people.max()) + 1
    if guarantee == Guarantee(guarantee.k):
        sensitive = ()
    rules, tallied = rules_of(guarantee, sensitive, people), sum(len(v.texts) for v in sensitive)
    if rows < len(people):
        axes = [replace(axis, ranks=axis.ranks[middle_rows(people, axis.ranks)]) for axis in axes]
        tallied = 0
    space = space_of(axes)
    strata, bench = strata_of(sensitive, people, rules.limits), new_bench(rows, len(axes))
    largest, chance = 4 * guarantee.k, np.random.default_rng(0)

    def cut(of_row: Numbers) -> tuple[moves.Classes, float]:
        order, ends = np.argsort(of_row, kind="stable"), np.cumsum(np.bincount(of_row))
        cut_all(space, rules, bench, strata, order, ends, of_row, largest)
        classes = moves.new_classes(of_row, len(axes), tallied)
        moves.link_all(space, rules, classes)
        return classes, float((classes.costs * classes.sizes).sum() / rows)

    progress(Stage.GROUPING, 0, 0)
    classes, cost = cut(np.zeros(rows, np.int64))
    if rounds and cost and any(isinstance(axis, Tree) for axis in axes):
        classes, cost = min((classes, cost), cut(gather(space, rules, cost)), key=itemgetter(1))
    best, least = classes.of_row.astype(np.int32), cost
    extra = min(_MOST_EXTRA, max(1, _SMALL_TABLE // rows))
    sweeps, draws = rounds * _SWEEPS * extra, moves.draws_for(rows)
    for done in range(1, sweeps + 1):
        if cost == 0 or len(classes.sizes) == 1:
            break
        steps = (_REACH ** chance.random(draws)).astype(np.int64)
        steps *= chance.integers(2, size=draws) * 2 - 1
        heat = _HEAT * extra**0.4 * cost * (1 - done / sweeps)
        allowances = chance.exponential(heat, draws) + NO_GAIN
        moves.sweep(space, rules, classes, nearby_order(axes, chance), steps, allowances, largest)
        progress(Stage.GROUPING, done, sweeps)
        if done % _SWEEPS == 0:
            classes, cost = cut(classes.of_row)
            if cost < least:
                best, least = classes.of_row.astype(np.int32), cost
    return best[people]
