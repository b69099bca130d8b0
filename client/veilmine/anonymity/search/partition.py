"""The search's schedule: cut or build from the bottom up, then anneal, cutting again on the way.

It is seeded, so a table always gets the same classes. Two releases with other classes could be
intersected. No secret rests on the seed.
"""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np

from veilmine.anonymity.generalization import ColumnAxis, Tree
from veilmine.anonymity.guarantee import Guarantee
from veilmine.anonymity.persons import middle_rows
from veilmine.anonymity.search import annealing
from veilmine.anonymity.search.annealing import nearby_order
from veilmine.anonymity.search.bottom_up import bottom_up_classes
from veilmine.anonymity.search.constraints import constraints_of
from veilmine.anonymity.search.mondrian import cut_all, new_scratch, strata_of
from veilmine.anonymity.search.space import NO_GAIN, Int64s, space_of
from veilmine.anonymity.values import RankedColumn
from veilmine_common.progress import OnProgress, Stage, ignore_progress
from veilmine_common.ragged import Ints

# A round is a few sweeps of annealing, then new cuts.
# Tuned on Adult. Twice the sweeps lower the loss by 2 to 5%.
ROUNDS, _SWEEPS = 10, 4
# A table with a fraction of these people gets that many times the rounds, up to a point.
_SMALL_TABLE, _MOST_EXTRA = 20_000, 6
# At first a move may lose about this share of a person's mean cost, and at last nothing.
# With more sweeps to cool down in, it starts hotter.
_TEMPERATURE = 0.35
# How far apart in the order two people may stand.
_REACH = 32


def find_classes(
    axes: Sequence[ColumnAxis],
    sensitive: Sequence[RankedColumn],
    people: Ints,
    guarantee: Guarantee,
    rounds: int = ROUNDS,
    progress: OnProgress = ignore_progress,
) -> Ints:
    """Find each row's equivalence class. The table as a whole must meet the guarantee.

    All of a person's rows get one class. In two, they would narrow each other's cells for whoever
    can link them.
    """
    size = int(people.max()) + 1
    if guarantee == Guarantee(guarantee.k):
        sensitive = ()
    constraints = constraints_of(guarantee, sensitive, people)
    tallied = sum(len(values.texts) for values in sensitive)
    if size < len(people):
        # A person stands at the median of their rows. Tallies allow only one row for each.
        axes = [replace(axis, ranks=axis.ranks[middle_rows(people, axis.ranks)]) for axis in axes]
        tallied = 0
    space = space_of(axes)
    strata, scratch = strata_of(sensitive, people, constraints.limits), new_scratch(size, len(axes))
    # A class beyond this size is halved even at no gain.
    largest, rng = 4 * guarantee.k, np.random.default_rng(0)

    def cut(class_of: Int64s) -> tuple[annealing.Partition, float]:
        """Cut these classes further, and give the result with a person's mean cost."""
        order, ends = np.argsort(class_of, kind="stable"), np.cumsum(np.bincount(class_of))
        cut_all(space, constraints, scratch, strata, order, ends, class_of, largest)
        partition = annealing.new_partition(class_of, len(axes), tallied)
        annealing.link_all(space, constraints, partition)
        return partition, float((partition.costs * partition.sizes).sum() / size)

    progress(Stage.GROUPING, 0, 0)
    partition, cost = cut(np.zeros(size, np.int64))
    if rounds and cost and any(isinstance(axis, Tree) for axis in axes):
        other_start = cut(bottom_up_classes(space, constraints, cost))
        partition, cost = min((partition, cost), other_start, key=itemgetter(1))
    best, least = partition.class_of.astype(np.int32), cost
    extra = min(_MOST_EXTRA, max(1, _SMALL_TABLE // size))
    sweeps, draws = rounds * _SWEEPS * extra, annealing.draws_for(size)
    for done in range(1, sweeps + 1):
        if cost == 0 or len(partition.sizes) == 1:
            break
        steps = (_REACH ** rng.random(draws)).astype(np.int64)
        steps *= rng.integers(2, size=draws) * 2 - 1
        temperature = _TEMPERATURE * extra**0.4 * cost * (1 - done / sweeps)
        tolerances = rng.exponential(temperature, draws) + NO_GAIN
        annealing.sweep(
            space, constraints, partition, nearby_order(axes, rng), steps, tolerances, largest
        )
        progress(Stage.GROUPING, done, sweeps)
        if done % _SWEEPS == 0:
            partition, cost = cut(partition.class_of)
            if cost < least:
                best, least = partition.class_of.astype(np.int32), cost
    return best[people]
