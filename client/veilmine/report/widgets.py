"""Tables and charts, which the browser draws from JSON so that 100,000 rows stay quick."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from veilmine.io.column import Column
from veilmine.io.table_writer import ColumnValues, write_table

# 1,234 or 0.125 as the number needs; 12.5%; 1,234.50.
NumberStyle = Literal["number", "percent", "decimal"]


@dataclass(frozen=True, eq=False)
class Joined:
    """Texts put together row by row. A plain string is the same in every row."""

    parts: Sequence[Column | str]


TextValues = Sequence[str] | Column | Joined
NumberValues = NDArray[Any] | Sequence[float | None]


@dataclass(frozen=True, eq=False)
class TableField:
    """A table's column: texts, which are searched, or numbers, where None and NaN are a dash."""

    title: str
    values: TextValues | NumberValues
    style: NumberStyle = "number"
    # What the column means.
    hint: str = ""


@dataclass(frozen=True, eq=False)
class Ticking:
    """A table's tick boxes. The reader saves `heading` and the ticked rows' `lines` as a file."""

    lines: TextValues
    heading: str
    file_name: str
    button: str
    # For a frame that keeps the ticks itself: the lines that start ticked. There is then no button.
    ticked: Sequence[str] | None = None


@dataclass(frozen=True, eq=False)
class DataTable:
    """A table to search and sort, shown a few rows at a time, at first in the order given."""

    kind: ClassVar[str] = "table"
    fields: Sequence[TableField]
    # What the rows are, as in "1 to 15 of 350 rules".
    noun: str = "rows"
    ticking: Ticking | None = None
    # Each row's name, such as "Tea → Cake", if the first field is not all of it. A screen reader
    # says it at the tick box, and a search with an arrow looks at its sides.
    names: TextValues | None = None

    def save(self, path: Path) -> None:
        """Write the columns as a page shows them, in the format that the name says."""
        columns: dict[str, ColumnValues] = {}
        for field in self.fields:
            title, values = field.title, field.values
            assert not isinstance(values, Joined)
            if field.style == "percent":
                title, values = f"{title} (%)", np.round(100 * np.asarray(values), 1)
            elif field.style == "decimal":
                values = np.round(np.asarray(values), 2)
            # The first may be the title of one of the owner's own columns.
            columns[title + " " * (title in columns)] = values
        write_table(path, columns)


@dataclass(frozen=True)
class ChartAxis:
    """A chart's axis. It fits the points."""

    title: str
    style: NumberStyle = "number"
    # For values that are all above 0.
    log: bool = False
    from_zero: bool = False


@dataclass(frozen=True, eq=False)
class Series:
    """A chart's points of one kind. Those with a missing value are left out."""

    x: NumberValues
    y: NumberValues
    # For the legend.
    name: str = ""
    # Whether a line runs through the points, in their order.
    joined: bool = False
    # Each point's name.
    labels: TextValues | None = None
    # A third value for each point, above 0: the greater, the darker.
    shades: NumberValues | None = None


@dataclass(frozen=True, eq=False)
class Chart:
    """A chart of points, or of lines through them."""

    kind: ClassVar[str] = "chart"
    x: ChartAxis
    y: ChartAxis
    series: Sequence[Series]
    shade_title: str = ""
    # The name of a table with a row for each point, in the same order. A point leads to its row.
    table: str | None = None


Widget = DataTable | Chart

# The attributes above that hold a value for each row.
_PER_ROW = {
    DataTable: ("names",),
    TableField: ("values",),
    Ticking: ("lines",),
    Series: ("x", "y", "labels", "shades"),
}


def widget_data(widgets: Mapping[str, Widget]) -> dict[str, object]:
    """The widgets as plain values for JSON, which is what the script's `drawWidgets` takes.

    Each has its dataclass's attributes. Those with a value for each row are positions in
    "columns", so that a column is stored once however many widgets use it.
    """
    encoder = _Encoder()
    specs = {name: {"kind": each.kind, **encoder.plain(each)} for name, each in widgets.items()}
    return {"columns": encoder.columns, "specs": specs}


class _Encoder:
    """Turns widgets into plain values, and collects their columns."""

    def __init__(self) -> None:
        self.columns: list[object] = []
        self._position_of_id: dict[int, int] = {}

    def plain(self, part: Any) -> Any:
        if isinstance(part, list | tuple):
            return list(map(self.plain, part))
        if not is_dataclass(part):
            return part
        spec = {}
        for name in (each.name for each in fields(part)):
            value = getattr(part, name)
            is_column = name in _PER_ROW.get(type(part), ()) and value is not None
            spec[name] = self._position(value) if is_column else self.plain(value)
        if isinstance(part, TableField) and _is_text(part.values):
            spec["style"] = "text"
        return spec

    def _position(self, values: TextValues | NumberValues) -> int:
        if id(values) not in self._position_of_id:
            self.columns.append(self._column(values))
            self._position_of_id[id(values)] = len(self.columns) - 1
        return self._position_of_id[id(values)]

    def _column(self, values: TextValues | NumberValues) -> object:
        if isinstance(values, Joined):
            return {"parts": [p if isinstance(p, str) else self._position(p) for p in values.parts]}
        if isinstance(values, Column):
            return {"codes": values.codes.tolist(), "texts": values.texts}
        if _is_text(values):
            return list(map(str, values))
        if (numbers := np.asarray(values)).dtype.kind in "iu":
            return numbers.tolist()
        return list(map(_rounded, numbers.astype(np.float64).tolist()))


def _is_text(values: TextValues | NumberValues) -> bool:
    return isinstance(values, Column | Joined) or (len(values) > 0 and isinstance(values[0], str))


def _rounded(number: float) -> float | None:
    """Seven digits are more than a page shows, and half the size of them all."""
    if not math.isfinite(number):
        return None
    return float(f"{number:.7g}") if abs(number) < 1e4 else round(number, 3)
