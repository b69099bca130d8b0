"""The result of mining: its itemsets and rules, how they were obtained, and advice if empty."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from veilmine.io.names import quoted
from veilmine.notebook import ROWS_SHOWN
from veilmine.parameters import parameters
from veilmine.phrasing import counted, percent
from veilmine.rules import evidence, ranking
from veilmine.rules.filters import RuleFilter, with_any
from veilmine.rules.findings import Finding, evidence_columns, findings_of
from veilmine.rules.ordering import order_rules
from veilmine.rules.provenance import Provenance
from veilmine.rules.tables import ItemsetTable, RuleTable, by_length
from veilmine.sales.baskets import Baskets
from veilmine.sales.non_products import NonProducts
from veilmine.thresholds import parse_count
from veilmine_common.ckks.parameters import Shape
from veilmine_common.patterns import WHOLE, Task
from veilmine_common.ragged import Ragged, tally

# Advice on an item aims at rules with this many of the items that it sells with.
_COMPANIONS = 3
_RANKING = "the ranking"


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
    # With `symbols`, up to a million purchases.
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
    # One of `ranking.SORTS`. With money, `rules` are in that order too.
    sort: str = "evidence"
    # Those of `notes` that say what the ranking keeps out.
    ranking_notes: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "rules", replace(self.rules, judge=partial(evidence_columns, self.mined))
        )

    def filter(self, given: RuleFilter | None = None, /, **conditions: Any) -> Self:
        """A result with only some of the rules. The keywords are those of `RuleFilter`.

        If no rules were asked for, it has only some of the itemsets.
        """
        wanted = replace(given or RuleFilter(), **conditions)
        if not wanted:
            return self._with_ranking_note()
        itemsets, rules = self.itemsets, self.rules
        if self.min_confidence is None:
            itemsets = wanted.among_itemsets(itemsets)
            left = counted(len(self.itemsets) - len(itemsets), "itemset")
            note = f"Left out {left} by the filters."
        else:
            rules, left_out = wanted.apply(rules, self.mined, self.sales.families)
            reasons = (f"{counted(count, 'rule')} {why}" for why, count in left_out if count)
            note = f"Left out {', '.join(reasons) or 'no rule by the filters'}."
        notes, filters = (*self.notes, note), (*self.filters, wanted)
        kept = replace(self, itemsets=itemsets, rules=rules, notes=notes, filters=filters)
        return kept._with_ranking_note()

    def sorted(self, by: str) -> Self:
        """A result that ranks by "evidence", "revenue" or "opportunity".

        Money also orders its rules, and so its files, with those of non-products last.
        """
        has_rules, has_prices = self.min_confidence is not None, self.sales.money is not None
        if ranking.check_sort(by, has_rules, has_prices) == self.sort:
            return self
        rules = self.rules
        rules = replace(rules, parts=order_rules(rules.itemsets, rules.parts, rules.baskets).parts)
        if by != "evidence":
            is_ranked, _ = ranking.between_products(rules, self._non_products())
            rules = rules.at(np.lexsort((-ranking.money_of(rules, by), ~is_ranked)))
        return replace(self, rules=rules, sort=by)

    def ranked(self, limit: int = 10, *, varied: bool = True) -> RuleTable:
        """The first rules between products by this result's `sort`. See `strongest` on `varied`."""
        if self.sort == "evidence":
            return self.strongest(limit, varied=varied)
        rules, limit = self.between_products(), parse_count(limit, "limit")
        rules = rules.at(np.argsort(-ranking.money_of(rules, self.sort), kind="stable"))
        wholes = rules.parts[:, WHOLE]
        return rules.at(ranking.first_about_their_items(wholes, limit) if varied else slice(limit))

    def between_products(self) -> RuleTable:
        """The rules that can be ranked: none with postage or the like, unless a filter seeks it."""
        return self.rules.at(ranking.between_products(self.rules, self._non_products())[0])

    def strongest(self, limit: int = 10, *, varied: bool = True) -> RuleTable:
        """The best-founded rules. If `varied`, b => a does not follow a => b while others wait."""
        rules, limit = self.between_products(), parse_count(limit, "limit")
        return rules.at(evidence.strongest(rules, limit, varied=varied))

    def findings(self, limit: int = 10) -> list[Finding]:
        """The first rules of `ranked`, in plain words."""
        return findings_of(self.ranked(limit), self.mined, self.sort == "opportunity")

    def to_pandas(self) -> Any:
        """All the rules as a frame, with their counts, evidence and money."""
        return self.rules.to_pandas(counts=True)

    def to_polars(self) -> Any:
        """A frame with the columns of `to_pandas`, but with lists of names."""
        return self.rules.to_polars(counts=True)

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
        if self.rules and not self.between_products():
            return "Every rule has an item that is no product. Try lower thresholds."
        return "" if has_found else _what_to_try(self)

    def _non_products(self) -> NonProducts:
        return self.sales.non_products.amended([n for each in self.filters for n in each.sought])

    def _with_ranking_note(self) -> Self:
        """The result with a note on what its ranking keeps out, in place of any earlier one."""
        non_products = self._non_products()
        note = non_products.notes(ranking.between_products(self.rules, non_products)[1], _RANKING)
        notes = (*(each for each in self.notes if each not in self.ranking_notes), *note)
        return self if notes == self.notes else replace(self, notes=notes, ranking_notes=note)

    def _repr_html_(self) -> str:
        if self.min_confidence is None:
            return self.itemsets._repr_html_()
        summary = f"{self.summary()} {self.advice() or f'These lead by {self.sort}.'}"
        return self.ranked(ROWS_SHOWN).as_html(summary, self.notes)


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
