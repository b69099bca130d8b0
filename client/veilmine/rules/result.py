"""The result of mining: its itemsets and rules, how they were obtained, and advice if empty."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import numpy as np

from veilmine.io.names import quoted
from veilmine.parameters import parameters
from veilmine.phrasing import counted, percent
from veilmine.rules import evidence
from veilmine.rules.filters import RuleFilter, with_any
from veilmine.rules.findings import Finding, findings_of
from veilmine.rules.provenance import Provenance
from veilmine.rules.tables import ItemsetTable, RuleTable, by_length
from veilmine.sales.baskets import Baskets
from veilmine.thresholds import parse_count
from veilmine_common.ckks.parameters import Shape
from veilmine_common.patterns import Task
from veilmine_common.ragged import Ragged, tally

# Advice on an item aims at rules with this many of the items that it sells with.
_COMPANIONS = 3


@dataclass(frozen=True)
class BlindRound:
    """One level of blind mining, as it is known before it is paid for."""

    # Of the itemsets that it counts.
    length: int
    shape: Shape
    # An upper bound on its bytes, in both directions.
    traffic: int


@dataclass(frozen=True, eq=False)
class Disclosure:
    """What the provider was given in one job."""

    privacy: str
    address: str
    # Known for the embedded provider only.
    process_id: int | None
    # Of the last round's request.
    request_digest: str
    bytes_sent: int
    bytes_received: int
    # With `symbols`.
    baskets_of_symbol: Ragged | None = field(default=None, repr=False)
    # With `blind`.
    rounds: tuple[BlindRound, ...] = ()


@dataclass(frozen=True, eq=False)
class BaseMiningResult:
    """The itemsets and rules of one job. The public `MiningResult` adds `save`."""

    itemsets: ItemsetTable
    rules: RuleTable
    baskets: int
    min_count: int
    min_confidence: Fraction | None
    # How the file was read, and what was left out.
    notes: tuple[str, ...]
    # A sentence on how the result was verified.
    checked: str
    disclosure: Disclosure = field(repr=False)
    asked: Task = field(repr=False)
    # What was mined, and its rules before any filter.
    sales: Baskets = field(repr=False)
    mined: RuleTable = field(repr=False)
    # The sales file and the invite, which `save` must not overwrite.
    inputs: tuple[Path, ...] = field(default=(), repr=False)
    filters: tuple[RuleFilter, ...] = field(default=(), repr=False)

    def filter(self, given: RuleFilter | None = None, /, **conditions: Any) -> Self:
        """A result with only some of the rules. The keywords are those of `RuleFilter`.

        If no rules were asked for, it has only some of the itemsets.
        """
        wanted = replace(given or RuleFilter(), **conditions)
        if not wanted:
            return self
        itemsets, rules = self.itemsets, self.rules
        if self.min_confidence is None:
            itemsets = wanted.among_itemsets(itemsets)
            left = counted(len(self.itemsets) - len(itemsets), "itemset")
            note = f"Left out {left} by the filters."
        else:
            rules, left_out = wanted.apply(rules, self.mined)
            reasons = (f"{counted(count, 'rule')} {why}" for why, count in left_out if count)
            note = f"Left out {', '.join(reasons) or 'no rule by the filters'}."
        notes, filters = (*self.notes, note), (*self.filters, wanted)
        return replace(self, itemsets=itemsets, rules=rules, notes=notes, filters=filters)

    def strongest(self, limit: int = 10, *, varied: bool = True) -> RuleTable:
        """The best-founded rules. If `varied`, b => a does not follow a => b while others wait."""
        limit = parse_count(limit, "limit")
        return self.rules.at(evidence.strongest(self.rules, limit, varied=varied))

    def findings(self, limit: int = 10) -> list[Finding]:
        """The strongest rules, in plain words."""
        return findings_of(self.strongest(limit), self.mined)

    def summary(self) -> str:
        """A sentence on what was found, and at which thresholds."""
        kind = "" if self.asked.kind == "all" else f"{self.asked.kind} "
        itemsets = counted(len(self.itemsets), f"{kind}itemset")
        found = f"Found {itemsets} in at least {counted(self.min_count, 'basket')}"
        if self.min_confidence is None:
            return f"{found}."
        rules = counted(len(self.mined), "rule")
        kept = f" The filters keep {len(self.rules):,}." if self.filters else ""
        confidence = percent(self.min_confidence)
        return f"{found}, and {rules} with at least {confidence} confidence.{kept}"

    def provenance(self) -> Provenance:
        """How the rules were mined, as a RULES file records it."""
        filters = (RuleFilter(max_length=self.asked.max_length), *self.filters)
        return Provenance.of(self.min_count, self.min_confidence, self.sales.is_grouped, filters)

    def advice(self) -> str:
        """What to try if nothing was found, and otherwise nothing."""
        has_found = self.itemsets if self.min_confidence is None else self.rules
        return "" if has_found else _what_to_try(self)


def _what_to_try(result: BaseMiningResult) -> str:
    itemsets = result.mined.itemsets
    if result.asked.max_length == 1 and result.min_confidence is not None:
        return "A rule needs a `max_length=` of 2 or more."
    if sought := _item_in_no_rule(result):
        return sought
    if result.mined or (result.min_confidence is None and itemsets):
        if any(each.significant for each in result.filters):
            return (
                "The filters left nothing. Short rules are the easiest to prove, so try a lower "
                "`min_confidence=`; or loosen a filter, as with `correction='fdr'`."
            )
        return "The filters left nothing. Loosen them, or try lower thresholds."
    # Itemsets are ordered by length, so the last is the longest.
    if itemsets and len(itemsets[-1].items) > 1:
        best = _greatest_confidence(itemsets)
        return f"Some items do sell together. Try a lower `min_confidence=`: {best}% or less."
    if result.sales.contents.lengths().max(initial=0) < 2 and result.min_confidence is not None:
        return "No basket holds two items. Check how the file was read."
    what = "item sells" if result.min_confidence is None else "two items are together"
    if len(result.itemsets) == result.asked.top:
        return "The commonest itemsets are all single items. Try a higher `top_k=`."
    if result.min_count <= 2:
        return f"No {what} twice. More sales would help, or `min_count=1` lists every basket."
    return f"No {what} that often. Try a lower `min_support=` or `min_count=`."


def _item_in_no_rule(result: BaseMiningResult) -> str:
    """Thresholds at which an item that was sought has rules with its commonest companions."""
    sales, counts = result.sales, result.sales.item_counts()
    for each in result.filters if result.min_confidence is not None else ():
        for side, marks in each.marked(sales.items).items():
            if side == "without" or with_any(result.mined, side, marks).any():
                continue
            item = int(np.argmax(counts * marks))
            holders = sales.contents.row_of_each_value()[sales.contents.values == item]
            together = tally(sales.contents.reordered(holders).values, len(counts))
            together[item] = 0
            best = np.argsort(-together, kind="stable")[
                : min(_COMPANIONS, np.count_nonzero(together))
            ]
            found = f"{quoted(sales.items[item])} is in {counted(len(holders), 'basket')}"
            if not len(best):
                return f"{found}, and always alone."
            on_left = counts[best] if side == "right" else counts[item]
            confidence = min(int((100 * together[best] // on_left).min()), 50)
            lower = parameters(min_count=int(together[best].min()), min_confidence=f"{confidence}%")
            return f"{found}, but in no such rule at these thresholds. Try {lower}."
    return ""


def _greatest_confidence(itemsets: ItemsetTable) -> int:
    """The best confidence of any rule, in whole percent. That rule has one item on its right."""
    index, best = itemsets.subsets, 0
    for rows, items in by_length(itemsets.members, np.arange(len(itemsets))):
        for column in items.T if items.shape[1] > 1 else ():
            on_left = index.count(index.keys[rows] - index.word_of_item[column])
            best = max(best, int((100 * itemsets.counts[rows] // on_left).max()))
    return best
