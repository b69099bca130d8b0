"""Columns of results, as pandas, polars or Arrow holds them. Each library loads on use."""

import importlib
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


def as_pandas(columns: ResultColumns) -> Any:
    import pandas as pd

    def frozensets(lists: NameLists) -> NDArray[Any]:
        codes, sets = lists.coded(frozenset)
        return np.fromiter(sets, object, len(sets))[codes]

    return pd.DataFrame(
        {
            title: frozensets(cells) if isinstance(cells, NameLists) else cells
            for title, cells in columns.items()
        }
    )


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
