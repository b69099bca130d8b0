"""A release and its figures, as `anonymize` returns them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from veilmine.anonymity.guarantee import Guarantee
from veilmine.anonymity.measures import Anonymity, classes_of
from veilmine.anonymity.values import RowNumbers
from veilmine.io.column import Column
from veilmine.io.table_writer import DecimalColumn
from veilmine_common.ragged import Ints

ReleasedCells = Column | NDArray[Any]


@dataclass(frozen=True)
class ColumnLoss:
    """The information that one quasi-identifier lost."""

    column: str
    # "ranges", "sets", "prefixes" or "hierarchy".
    written_as: str
    # The mean cost of a cell. One in a row that was left out costs 1.
    loss: float
    suppressed_cells: int


@dataclass(frozen=True)
class MaskedColumn:
    """The noise in one masked column, and what an attacker still recovers of it."""

    column: str
    # In standard deviations of the column.
    noise: float
    values: int
    # Those that somebody gets exactly right by inverting the curve, and by naming the commonest.
    recovered: int
    guessed: int
    # The median distance from an inverted value to the true one.
    typical_error: float
    # The share that somebody can expect to get right who also knows how common each value is.
    best_share: float


@dataclass(frozen=True)
class Masking:
    """What masking hides, and how well the clusters survive it."""

    columns: tuple[MaskedColumn, ...]
    clusters: int
    # The share of rows that k-means puts where it did before. None if the rows are too few.
    agreement: float | None
    agreement_without_noise: float | None


@dataclass(frozen=True)
class Buckets:
    """How a bucketised or sliced release groups its columns, and how many fakes that makes."""

    column: str
    # The columns that stay together.
    groups: tuple[tuple[str, ...], ...]
    # Fake combinations for each original one: of the quasi-identifiers, and of whole rows.
    fake_ratio: float
    fake_row_ratio: float


@dataclass(frozen=True)
class TradeOff:
    """The loss and the risk that a release would have at one k."""

    k: int
    loss: float
    average_risk: float


@dataclass(frozen=True, eq=False)
class TableRelease:
    """An anonymised table, with its measured anonymity and its information loss."""

    rows: int
    cells: dict[str, ReleasedCells] = field(repr=False)
    # These two are None for a table that is only masked.
    guarantee: Guarantee | None = None
    anonymity: Anonymity | None = None
    losses: tuple[ColumnLoss, ...] = ()
    suppressed_rows: int = 0
    masking: Masking | None = None
    buckets: Buckets | None = None
    # Only with a report.
    trade_off: tuple[TradeOff, ...] = ()
    # How the table was read, and what the release does not protect.
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    # Of the table, without its folder.
    source_name: str = ""

    @property
    def loss(self) -> float:
        """GCP: the mean cost of a quasi-identifier's cell, from 0 (exact) to 1 (says nothing)."""
        return sum(column.loss for column in self.losses) / max(1, len(self.losses))

    def columns(self) -> dict[str, list[Any]]:
        """The cells as lists, by title."""
        return {title: _as_list(cells) for title, cells in self.cells.items()}

    def to_pandas(self) -> Any:
        import pandas as pd

        columns: dict[str, Any] = self.columns()
        for title, cells in self.cells.items():
            # Left to itself, pandas makes floats of whole numbers with a gap.
            if isinstance(cells, DecimalColumn) and cells.are_whole and "" in cells.texts:
                columns[title] = pd.array(columns[title], "Int64")
        return pd.DataFrame(columns)


@dataclass(frozen=True, eq=False)
class Arrangement:
    """A release's cells in the order in which they are written, and where each row came from."""

    cells: dict[str, ReleasedCells]
    # For each written row, the table's row whose sensitive, masked and kept cells it has.
    rows: RowNumbers
    # The columns whose cells make a row's class.
    class_titles: Sequence[str] = ()
    buckets: Buckets | None = None

    def classes(self) -> Ints:
        """Each written row's equivalence class, going by its cells alone."""
        columns = (self.cells[title] for title in self.class_titles)
        return classes_of([each.codes if isinstance(each, Column) else each for each in columns])


def _as_list(cells: ReleasedCells) -> list[Any]:
    if isinstance(cells, DecimalColumn):
        return cells.numbers()
    return cells.cells() if isinstance(cells, Column) else list(cells.tolist())
