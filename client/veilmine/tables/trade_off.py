"""What other values of k would lose."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from veilmine.tables.grouping import Grouper, Grouping
from veilmine.tables.guarantee import Guarantee
from veilmine.tables.limits import FULLY_CHARTED_ROWS
from veilmine.tables.measures import classes_of
from veilmine.tables.release import TradeOff
from veilmine.tables.search.classes import ROUNDS
from veilmine_common.errors import AnonymityError
from veilmine_common.progress import OnProgress, Stage

_USUAL = (2, 3, 5, 10, 20, 50, 100)


def trade_off(
    grouper: Grouper, asked: Guarantee, chosen: Grouping, progress: OnProgress
) -> tuple[TradeOff, ...]:
    """With the rest of the guarantee as it is."""
    rows = len(chosen.rows)
    rounds = ROUNDS if rows <= FULLY_CHARTED_ROWS else 0
    sizes = sorted({asked.k, *(k for k in (*_USUAL, 2 * asked.k) if k <= grouper.people.max() + 1)})
    points = []
    for done, k in enumerate(sizes):
        progress(Stage.CHARTING, done, len(sizes))
        with suppress(AnonymityError):
            is_known = k == asked.k and rounds > 0
            grouping = chosen if is_known else grouper.group(replace(asked, k=k), rounds)
            classes = classes_of([column.codes for column in grouping.cells])
            people = len(np.unique(grouper.people[grouping.rows]))
            points.append(TradeOff(k, grouping.loss, (int(classes.max()) + 1) / people))
    return tuple(points)
