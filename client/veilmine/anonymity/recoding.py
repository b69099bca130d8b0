"""Local recoding: from columns and a guarantee to classes, their cells and their loss."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from veilmine.anonymity.generalization import ANYTHING, Ranges, Sets, axis_of
from veilmine.anonymity.guarantee import Guarantee
from veilmine.anonymity.hierarchy import Hierarchy
from veilmine.anonymity.limits import FULLY_CHARTED_ROWS
from veilmine.anonymity.measures import classes_of
from veilmine.anonymity.release import ColumnLoss, TradeOff
from veilmine.anonymity.search.partition import ROUNDS, find_classes
from veilmine.anonymity.suppression import suppression_choices
from veilmine.anonymity.values import RankedColumn, RowNumbers
from veilmine.io.column import Column
from veilmine.io.names import name_key
from veilmine_common.errors import AnonymityError
from veilmine_common.progress import OnProgress, Stage, ignore_progress
from veilmine_common.ragged import Ints

# Enough rows to show a region's mix of sensitive values.
_NEIGHBOURS = 50
_CHARTED_K = (2, 3, 5, 10, 20, 50, 100)


@dataclass(frozen=True, eq=False)
class Recoding:
    """A table's rows in equivalence classes, with their generalised quasi-identifiers."""

    # The table's rows that are kept. `classes` and `cells` have an entry for each.
    rows: RowNumbers
    classes: Ints
    cells: list[Column]
    losses: tuple[ColumnLoss, ...]

    @property
    def loss(self) -> float:
        return sum(column.loss for column in self.losses) / len(self.losses)


@dataclass(frozen=True, eq=False)
class Recoder:
    """A table's columns, ready to be recoded for any guarantee."""

    quasi: Sequence[RankedColumn]
    sensitive: Sequence[RankedColumn]
    people: Ints
    # By the column's title.
    hierarchies: Mapping[str, Hierarchy]
    max_suppressed: float

    def recode(
        self, asked: Guarantee, rounds: int = ROUNDS, progress: OnProgress = ignore_progress
    ) -> Recoding:
        """Suppress rows if need be, and recode the rest. With 0 rounds the search only cuts."""
        # Sorted first, so that the file's order of rows and columns cannot change the classes.
        columns = _by_title(self.sensitive) + _by_title(self.quasi)
        order = np.lexsort([self.people, *(values.ranks for values in columns)])
        sensitive = [values.at(order) for values in _by_title(self.sensitive)]

        def neighbourhoods() -> Ints:
            return self._recoded(order, Guarantee(max(asked.k, _NEIGHBOURS)), 0, progress).classes

        people = self.people[order]
        choices = suppression_choices(people, sensitive, asked, self.max_suppressed, neighbourhoods)
        rows = choices[0]
        if len(choices) > 1:
            # The cuts alone are quick, and enough to compare the choices.
            rows = min(
                choices, key=lambda rows: self._recoded(order[rows], asked, 0, progress).loss
            )
        return self._recoded(order[rows], asked, rounds, progress)

    def _recoded(
        self, rows: RowNumbers, asked: Guarantee, rounds: int, progress: OnProgress
    ) -> Recoding:
        all_rows = len(self.people)
        # Numbered as they first appear, since `rows` is in an order that no id changes.
        _, firsts, own = np.unique(self.people[rows], return_index=True, return_inverse=True)
        people = np.argsort(np.argsort(firsts)).astype(np.int32)[own]
        axes = {
            values.title: axis_of(
                values.at(rows), self.hierarchies.get(values.title), people, asked.k
            )
            for values in _by_title(self.quasi)
        }
        sensitive = [values.at(rows) for values in _by_title(self.sensitive)]
        classes = find_classes(list(axes.values()), sensitive, people, asked, rounds, progress)
        cells, losses = [], []
        for values in self.quasi:
            axis = axes[values.title]
            by_class, costs = axis.generalize(classes)
            cells.append(by_class.at(classes))
            tree = "hierarchy" if values.title in self.hierarchies else "prefixes"
            losses.append(
                ColumnLoss(
                    values.title,
                    {Ranges: "ranges", Sets: "sets"}.get(type(axis), tree),
                    float(costs[classes].sum() + all_rows - len(rows)) / all_rows,
                    int(cells[-1].where(ANYTHING.__eq__).sum()),
                )
            )
        return Recoding(rows, classes, cells, tuple(losses))


def trade_off(
    recoder: Recoder, asked: Guarantee, chosen: Recoding, progress: OnProgress
) -> tuple[TradeOff, ...]:
    """What other values of k would lose, with the rest of the guarantee as it is."""
    rows = len(chosen.rows)
    rounds = ROUNDS if rows <= FULLY_CHARTED_ROWS else 0
    others = [k for k in (*_CHARTED_K, 2 * asked.k) if k <= recoder.people.max() + 1]
    sizes = sorted({asked.k, *others})
    points = []
    for done, k in enumerate(sizes):
        progress(Stage.CHARTING, done, len(sizes))
        with suppress(AnonymityError):
            is_known = k == asked.k and rounds > 0
            recoding = chosen if is_known else recoder.recode(replace(asked, k=k), rounds)
            classes = classes_of([column.codes for column in recoding.cells])
            people = len(np.unique(recoder.people[recoding.rows]))
            points.append(TradeOff(k, recoding.loss, (int(classes.max()) + 1) / people))
    return tuple(points)


def _by_title(columns: Sequence[RankedColumn]) -> list[RankedColumn]:
    return sorted(columns, key=lambda values: name_key(values.title))
