"""."""

import tomllib
from pathlib import Path
from typing import Any

from veilmine.io.names import columns_named
from veilmine.io.text import Row, filled
from veilmine.sales import lists
from veilmine.sales.detection.sample import Sample

Export = dict[str, Any]
EXPORTS: list[Export] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))[
    "presets"
]


def export_of(header: Row) -> Export:
    """Empty for a header of no known system."""
    fitting = (each for each in EXPORTS if all(columns_named(header, name) for name in each["has"]))
    return next(fitting, {})


_ROWS_TO_A_STATUS = 5


def preset_of(table: Sample) -> Export:
    return export_of(table.header) or translated_preset(table)


def translated_preset(table: Sample) -> Export:
    """An export that is known by its statuses and its counted lists, whatever its titles."""
    for export in EXPORTS:
        if not (signs := export.get("translated")) or len(table.header) < signs["least_columns"]:
            continue
        statuses, top = set(signs["statuses"]), table.rows[table.start :][: _ROWS_TO_A_STATUS + 1]
        has_status = [not statuses.isdisjoint(map(str.lower, set(row))) for row in top]
        if has_status[0] or not any(has_status) or len(filled(top[0])) < signs["least_columns"]:
            continue
        columns = list(enumerate(map(table.values, range(len(table.header)))))
        item = [at for at, cells in columns if lists.are_counted(cells)]
        status = [
            at
            for at, cells in columns
            if 2 * sum(cell.lower() in statuses for cell in cells) > len(cells)
        ]
        if len(item) == 1 and status:
            found = {"basket": [signs["basket_position"] - 1], "item": item, "status": status[:1]}
            return export | {"columns": found, "unique_ids": True}
    return {}


def preset_column(table: Sample, export: Export, field: str, otherwise: list[int]) -> list[int]:
    if (titles := export.get("columns", {}).get(field)) is None:
        return otherwise
    found = (
        [each] if isinstance(each, int) else columns_named(table.header, each) for each in titles
    )
    return next(filter(None, found), [])[:1]
