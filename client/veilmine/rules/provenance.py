"""How a RULES file was mined. Each of its rows says so, and `suggest` and `hide` go by that."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any, Self

from veilmine.io.formulas import unguard_formula
from veilmine.io.names import join_names, split_names
from veilmine.io.numbers import parse_whole, readings
from veilmine.rules.filters import RuleFilter
from veilmine_common.errors import InputError

FIELDS = ("min_count", "min_confidence", "mined_by", "filters")
# In place of the filters, where the rules were chosen in other baskets than they are counted in.
RECOUNTED = "recounted=True"


@dataclass(frozen=True)
class Provenance:
    """The thresholds, grouping and filters with which some rules were mined."""

    min_count: int
    min_confidence: float
    is_by_category: bool = False
    # Each as `name=value`, with the names of `RuleFilter`.
    filters: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        min_count: int,
        min_confidence: Fraction | None,
        is_by_category: bool,
        filters: Iterable[RuleFilter],
    ) -> Self:
        conditions = dict.fromkeys(text for each in filters for text in _conditions(each))
        return cls(min_count, float(min_confidence or 0), is_by_category, tuple(conditions))

    @classmethod
    def of_recount(cls, is_by_category: bool) -> Self:
        """That of rules which were counted again, and so need reach no threshold."""
        return cls(0, 0.0, is_by_category, (RECOUNTED,))

    @classmethod
    def from_cells(cls, cells: Mapping[str, Any]) -> Self:
        """Parse a row's fields. Raises a ValueError or a KeyError if they are broken."""
        if cells["mined_by"] not in ("item", "category"):
            raise ValueError
        # A spreadsheet may have saved it with a decimal comma, or as a percentage.
        written = str(cells["min_confidence"]).strip()
        confidence = float(min(readings(written)) / (100 if "%" in written else 1))
        filters = split_names(unguard_formula(cells.get("filters") or ""))
        least = parse_whole(str(cells["min_count"]))
        return cls(least, confidence, cells["mined_by"] == "category", filters)

    def cells(self) -> dict[str, int | float | str]:
        mined_by = "category" if self.is_by_category else "item"
        values = self.min_count, self.min_confidence, mined_by, join_names(self.filters)
        return dict(zip(FIELDS, values, strict=True))


def require_items(provenance: Provenance | None, source: object) -> None:
    """Refuse rules that are no basis for hiding.

    A category may bear an item's name and be taken for it, and a recount lacks any new rule.
    """
    if provenance and RECOUNTED in provenance.filters:
        raise InputError(
            f"{source} holds other sales' rules, counted again, so secrets would be missed. "
            "Mine these sales themselves."
        )
    if provenance and provenance.is_by_category:
        raise InputError(
            f"{source} was mined by category, and hiding works on items. "
            "Mine again without the categories."
        )


def _conditions(rule_filter: RuleFilter) -> Iterator[str]:
    for field in fields(rule_filter):
        value = getattr(rule_filter, field.name)
        if value != field.default:
            for each in value if isinstance(value, tuple) else [value]:
                yield f"{field.name}={f'{float(each):g}' if isinstance(each, Fraction) else each}"
