"""Knowing a shop system's export by its header. The presets are data, in vendor_presets.toml."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from veilmine.io.names import column_key, columns_named
from veilmine.io.text import Row, filled
from veilmine.sales import lists
from veilmine.sales.detection.sample import Sample

_ROWS_TO_A_STATUS = 5
_DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class VendorPreset:
    """How one system lays out its export. The top of vendor_presets.toml explains each field."""

    name: str | None = None
    has: Sequence[str] = ()
    columns: Mapping[str, Sequence[str | int]] = field(default_factory=dict)
    unique_ids: bool = False
    counted: bool = False
    sale_type: str | None = None
    void_suffix: str | None = None
    translated: Mapping[str, Any] | None = None

    def find(self, header: Row, role: str, otherwise: Sequence[int] = ()) -> list[int]:
        """The role's column, if the header has it; or `otherwise`, if the preset does not say."""
        if role not in self.columns:
            return list(otherwise)
        found = (
            [each] if isinstance(each, int) else columns_named(header, each)
            for each in self.columns[role]
        )
        return next(filter(None, found), [])[:1]


NO_PRESET = VendorPreset()
PRESETS = [VendorPreset(**each) for each in _DATA["presets"]]


def preset_of(table: Sample) -> VendorPreset:
    """The first preset that fits the table, or NO_PRESET."""
    titles = set(map(column_key, set(table.header)))
    fitting = (each for each in PRESETS if titles.issuperset(map(column_key, each.has)))
    return next(fitting, None) or _translated_preset(table)


def _translated_preset(table: Sample) -> VendorPreset:
    """The preset that the table's statuses and counted lists fit, whatever its titles."""
    for preset in PRESETS:
        if not (signs := preset.translated) or len(table.header) < signs["least_columns"]:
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
            return replace(preset, columns=found, unique_ids=True)
    return NO_PRESET
