"""Columns of results, as pandas, polars or Arrow holds them. Each library loads on use."""

import importlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from veilmine.io.column import Column
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Ragged

_Value = TypeVar("_Value")


@dataclass(frozen=True, eq=False)
class NameLists:
    """A column of itemsets. One that comes in many rows is converted once."""

    names: tuple[str, ...]
    members: Ragged
    positions: Ints

    def tuples(self) -> list[tuple[str, ...]]:
        codes, values = self.coded(tuple)
        return list(map(values.__getitem__, codes.tolist()))

    def texts(self, join: Callable[[list[str]], str]) -> Column:
        return Column(*self.coded(join))

    def coded(self, convert: Callable[[list[str]], _Value]) -> tuple[Ints, list[_Value]]:
        """Each row's position among the distinct itemsets, and those itemsets, converted."""
        distinct, codes = np.unique(self.positions, return_inverse=True)
        members = self.members.reordered(distinct)
        names = list(map(self.names.__getitem__, members.values.tolist()))
        starts = members.starts.tolist()
        return codes, [convert(names[cut]) for cut in map(slice, starts, starts[1:])]


ResultColumns = dict[str, NameLists | Column | NDArray[Any]]


class Tabular(ABC):
    """A result that is one table."""

    @abstractmethod
    def columns(self, rows: slice = slice(None)) -> ResultColumns:
        """These rows, as the writers and the converters take them."""

    def to_pandas(self) -> Any:
        """The whole table, with any sides of rules as frozensets."""
        return as_pandas(self.columns())

    def to_polars(self) -> Any:
        """The whole table, with any sides of rules as lists."""
        return as_polars(self.columns())

    def to_dicts(self, limit: int | None = None) -> list[dict[str, Any]]:
        """The first rows, or all, as plain data."""
        return as_dicts(self.columns(slice(limit)))


def as_dicts(columns: ResultColumns) -> list[dict[str, Any]]:
    """The rows as JSON can hold them. A number that is infinite or undefined is None."""

    def plain(cells: NameLists | Column | NDArray[Any]) -> list[Any]:
        if isinstance(cells, NameLists):
            return list(map(list, cells.tuples()))
        if isinstance(cells, Column):
            return cells.cells()
        return [each if math.isfinite(each) else None for each in cells.tolist()]

    rows = zip(*map(plain, columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def as_pandas(columns: ResultColumns) -> Any:
    import pandas as pd

    def array(cells: NameLists | Column | NDArray[Any]) -> NDArray[Any]:
        if isinstance(cells, np.ndarray):
            return cells
        codes, values = (
            cells.coded(frozenset) if isinstance(cells, NameLists) else (cells.codes, cells.texts)
        )
        return np.fromiter(values, object, len(values))[codes]

    return pd.DataFrame({title: array(cells) for title, cells in columns.items()})


def as_polars(columns: ResultColumns) -> Any:
    try:
        polars = importlib.import_module("polars")
    except ImportError:
        raise InputError("polars is not installed. Install it, or use to_pandas().") from None
    return polars.from_arrow(as_arrow(columns))


def as_arrow(columns: ResultColumns) -> Any:
    import pyarrow as pa

    from veilmine.io import arrow_text

    def array(cells: NameLists | Column | NDArray[Any]) -> Any:
        if isinstance(cells, Column):
            return arrow_text.picked(arrow_text.from_strings(cells.texts), cells.codes)
        if not isinstance(cells, NameLists):
            return arrow_text.wrapped(cells)
        members = cells.members.reordered(cells.positions)
        names = arrow_text.picked(arrow_text.from_strings(cells.names), members.values)
        return pa.LargeListArray.from_arrays(arrow_text.wrapped(members.starts), names)

    return pa.Table.from_arrays(list(map(array, columns.values())), list(columns))
