"""Rules as a caller gives them: a result, a RULES file, a frame, or some rules."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from veilmine.io.column import Column, coded_lists
from veilmine.rules.provenance import Provenance
from veilmine.rules.reading import SIDES, each_rule, is_large, read_provenance, rule_of
from veilmine.rules.result import BaseMiningResult
from veilmine.rules.rule import Rule, only_rules
from veilmine.rules.tables import RuleTable
from veilmine.sales.options import Frame, is_frame
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike
from veilmine_common.patterns import ANTECEDENT, CONSEQUENT
from veilmine_common.ragged import Ints

RulesSource = BaseMiningResult | PathLike | Frame | Iterable[Rule]

# Each count, and the share of all baskets that mlxtend's frames have in its place.
_SHARE_OF_COUNT = {
    "count": "support",
    "antecedent_count": "antecedent support",
    "consequent_count": "consequent support",
}


class ListedRules(NamedTuple):
    """Many rules by name, with no object for each."""

    # For each side, every rule's number of names there, and all those names.
    sides: list[tuple[Ints, Column]]
    counts: Ints
    antecedent_counts: Ints


class Origin(NamedTuple):
    """Where some rules come from, as far as that is known."""

    provenance: Provenance | None = None
    # What no output may overwrite.
    inputs: tuple[Path, ...] = ()


def origin_of(rules: RulesSource) -> Origin:
    if isinstance(rules, BaseMiningResult):
        if rules.min_confidence is None:
            raise InputError("The result has no rules. Mine again with a confidence.")
        return Origin(rules.provenance(), rules.inputs)
    if isinstance(rules, str | os.PathLike):
        return Origin(read_provenance(Path(rules)), (Path(rules).absolute(),))
    return Origin()


def listed_rules(rules: RulesSource) -> ListedRules:
    """All the rules, in their order."""
    if isinstance(rules, BaseMiningResult):
        rules = rules.rules
    if isinstance(rules, RuleTable):
        names, members = list(rules.itemsets.names), rules.itemsets.members
        sides = (members.reordered(rules.parts[:, side]) for side in (ANTECEDENT, CONSEQUENT))
        lists = [(each.lengths(), Column(each.values, names).compacted()) for each in sides]
        return ListedRules(lists, *rules.counts()[:2])
    if isinstance(rules, str | os.PathLike):
        if is_large(Path(rules)):
            from veilmine.rules.arrow_reading import read_all

            if found := read_all(Path(rules)):
                return ListedRules(*found)
        rules = each_rule(Path(rules))
    every = list(given_rules(rules))
    return ListedRules(
        [coded_lists(getattr(rule, side) for rule in every) for side in SIDES],
        np.array([rule.count for rule in every], dtype=np.int64),
        np.array([rule.antecedent_count for rule in every], dtype=np.int64),
    )


def given_rules(rules: object) -> Iterator[Rule]:
    """The rules in a frame or a list."""
    return _in_frame(rules) if is_frame(rules) else only_rules(rules)


def _in_frame(frame: Any) -> Iterator[Rule]:
    """The rows of a frame that `to_pandas` or `to_polars` made, or that a RULES file gave."""
    titles = set(getattr(frame, "column_names", frame.columns))
    baskets = getattr(frame, "attrs", {}).get("baskets")
    has_counts = {*_SHARE_OF_COUNT} <= titles and not titles.isdisjoint(("baskets", "support"))
    has_shares = baskets and {*_SHARE_OF_COUNT.values()} <= titles
    if not {*SIDES} <= titles or not (has_counts or has_shares):
        raise InputError(
            "A frame of rules needs their sides and counts. Keep the columns that "
            "to_pandas(counts=True) or to_polars(counts=True) gives."
        )
    wanted = titles & {*SIDES, *_SHARE_OF_COUNT, *_SHARE_OF_COUNT.values(), "baskets", "revenue"}
    columns = {title: _cells(frame[title]) for title in wanted}
    for number, cells in enumerate(zip(*columns.values(), strict=True), 1):
        record = dict(zip(columns, cells, strict=True))
        try:
            for side in SIDES:
                if not isinstance(record[side], str):
                    record[side] = sorted(record[side], key=str.casefold)
            if not has_counts:
                record |= {
                    name: round(record[share] * baskets) for name, share in _SHARE_OF_COUNT.items()
                }
            if "baskets" not in record:
                record["baskets"] = (
                    round(record["count"] / record["support"]) if has_counts else baskets
                )
            yield rule_of(record)
        except (TypeError, ValueError, ArithmeticError):
            raise InputError(
                f"Row {number} of the frame is not a whole rule with its counts."
            ) from None


def _cells(column: Any) -> list[Any]:
    cells: list[Any] = column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()
    return cells
