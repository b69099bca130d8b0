"""What the owner asks of a provider, and how the provider's answer becomes the result."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from veilmine.mining.choice import choose
from veilmine.phrasing import counted
from veilmine.protocol.exchange import Answer
from veilmine.protocol.lattice import Lattice
from veilmine.rules.filters import RuleFilter
from veilmine.rules.result import MiningResult
from veilmine.rules.revenue import Takings
from veilmine.rules.tables import ItemsetTable
from veilmine.sales.baskets import Baskets
from veilmine.sales.categories import Categories, by_category
from veilmine.sales.reader import Source, as_baskets
from veilmine.thresholds import (
    USUAL_CONFIDENCE,
    Share,
    Support,
    parse_confidence,
    parse_count,
    parse_max_length,
)
from veilmine_common.errors import InputError
from veilmine_common.patterns import Task
from veilmine_common.protocol.limits import MAX_ITEMSETS

# MERGED: Picking the closed, the maximal or the commonest among itemsets that are already here.


def select(found: ItemsetTable, asked: Task, done: Task) -> tuple[ItemsetTable, tuple[str, ...]]:
    """Makes the selection that the provider has not, and says what the owner should know of it."""
    if asked.kind != done.kind:
        found = _condensed(found, asked.kind)
    if not asked.top:
        return found, ()
    found, tied = _top(found, asked.top)
    if tied:
        last = counted(int(found.counts.min()), "basket")
        return found, (f"Left out {counted(tied, 'more itemset')} in {last}, like the last one.",)
    if len(found) < asked.top and done.min_count > 1:
        return found, (
            f"Fewer than {asked.top:,} itemsets reach the threshold. Lower it for more.",
        )
    return found, ()


def _condensed(itemsets: ItemsetTable, kind: str) -> ItemsetTable:
    """Those with no superset among them; for "closed", with none of the same count."""
    lattice = Lattice.of(itemsets)
    kept = [np.ones(len(level), dtype=np.bool_) for level in lattice.levels]
    for shorter, level in enumerate(lattice.levels[1:]):
        subsets = level.without
        if kind == "closed":
            subsets = subsets[
                lattice.counts[shorter][subsets] == lattice.counts[shorter + 1][:, None]
            ]
        kept[shorter][subsets] = False
    return itemsets.where(np.concatenate(kept)) if kept else itemsets


def _top(itemsets: ItemsetTable, count: int) -> tuple[ItemsetTable, int]:
    """The commonest, and how many more tie with the last. A tie goes by length, then by name."""
    if len(itemsets) <= count:
        return itemsets, 0
    order = np.argsort(-itemsets.counts, kind="stable")
    kept = np.zeros(len(itemsets), dtype=np.bool_)
    kept[order[:count]] = True
    tied = np.count_nonzero(itemsets.counts[order[count:]] == itemsets.counts[order[count - 1]])
    return itemsets.where(kept), int(tied)


_BLIND_ENGINES = ("native", "spark")


@dataclass(frozen=True)
class MiningRequest:
    """Checked before any file is read or any provider hears of it."""

    support: Support
    # The counts of these two wait for the baskets.
    asked: Task
    sent: Task
    verify: str
    categories: Categories | None
    filter: RuleFilter
    # Whether the owner left these to be chosen.
    support_is_open: bool
    confidence_is_open: bool

    @classmethod
    def parse(
        cls,
        *,
        min_support: Share | None,
        min_count: int | None,
        min_confidence: Share | None,
        max_length: int | None,
        closed: bool,
        maximal: bool,
        top_k: int | None,
        algorithm: str,
        engine: str,
        verify: str,
        categories: Categories | None,
        filter: RuleFilter | None,
        is_blind: bool,
    ) -> Self:
        support = Support.parse_or_default(min_support, min_count)
        confidence_is_open = min_confidence == "auto"
        min_confidence = USUAL_CONFIDENCE if confidence_is_open else min_confidence
        confidence = None if min_confidence is None else parse_confidence(min_confidence)
        if not isinstance(filter, RuleFilter | None):
            raise InputError("The filter must be a RuleFilter, such as RuleFilter(right='milk').")
        if filter and confidence is None:
            filter.check_for_itemsets()
        check_way_to_verify(verify)
        if closed and maximal:
            raise InputError(
                "Every maximal itemset is closed. Give only one of --closed and --maximal."
            )
        if is_blind:
            _check_can_run_blind(engine, algorithm)
        kind = "closed" if closed else "maximal" if maximal else "all"
        top = None if top_k is None else min(parse_count(top_k, "--top-k"), MAX_ITEMSETS + 1)
        asked = Task(1, confidence, parse_max_length(max_length), engine, algorithm, kind, top)
        sent = replace(asked, kind="all", top=None) if is_blind else asked.as_far_as_engines_go()
        has_no_support = min_support is None and min_count is None
        if sent.top and has_no_support:
            support = Support()
        is_open = has_no_support and confidence is not None and kind == "all" and not top
        filter = filter or RuleFilter()
        return cls(support, asked, sent, verify, categories, filter, is_open, confidence_is_open)

    def resolve(self, source: Source, is_remote: bool) -> tuple[Baskets, Task, Task]:
        """The baskets to mine, what the owner wants, and the part that the provider is given."""
        baskets = as_baskets(source)
        if self.categories is not None or baskets.categories is not None:
            baskets = by_category(baskets, self.categories)
        # A misspelt name must not cost a job.
        self.filter.marked(baskets.items)
        support, asked, sent = self.support, self.asked, self.sent
        if self.support_is_open:
            given = None if self.confidence_is_open else asked.min_confidence, asked.max_length
            choice = choose(baskets, *given, is_remote=is_remote)
            baskets = replace(baskets, notes=baskets.notes + choice.notes(len(baskets), *given))
            support = choice.support
            asked, sent = (
                replace(task, min_confidence=choice.confidence, max_length=choice.max_length)
                for task in (asked, sent)
            )
        least = max(support.count_for_miners(len(baskets)), _least_for_top(baskets, sent))
        asked = replace(asked, min_count=support.min_count(len(baskets)))
        return baskets, asked, replace(sent, min_count=least)


def conclude(
    answer: Answer, baskets: Baskets, asked: Task, sent: Task, inputs: tuple[Path, ...]
) -> MiningResult:
    rules, disclosure, checked = answer
    takings = None if baskets.money is None else Takings(baskets)
    rules = replace(rules, itemsets=replace(rules.itemsets, baskets=len(baskets)), takings=takings)
    itemsets, notes = select(rules.itemsets, asked, sent)
    min_count = asked.min_count
    if len(itemsets) == asked.top:
        min_count = int(itemsets.counts.min())
        rules = rules.down_to(min_count)
    return MiningResult(
        itemsets=itemsets,
        rules=rules,
        baskets=len(baskets),
        min_count=min_count,
        min_confidence=asked.min_confidence,
        notes=baskets.notes + notes,
        checked=checked,
        disclosure=disclosure,
        asked=asked,
        sales=baskets,
        mined=rules,
        inputs=inputs,
    )


def check_way_to_verify(verify: str) -> None:
    if verify not in ("auto", "full", "sample"):
        raise InputError(f"{verify!r} is not a way to verify. Use auto, full or sample.")


def _check_can_run_blind(engine: str, algorithm: str) -> None:
    if engine not in _BLIND_ENGINES or algorithm not in ("auto", "apriori"):
        choice = f"--algorithm {algorithm}" if engine in _BLIND_ENGINES else f"--engine {engine}"
        raise InputError(
            f"{choice} cannot run blind: only Apriori can, native or on Spark. Leave it out, "
            "use the embedded provider, or accept --privacy symbols."
        )


def _least_for_top(baskets: Baskets, task: Task) -> int:
    """Single items are itemsets too, so one that is rarer than k others need not be sent."""
    if task.kind != "all" or not task.top or task.top > len(baskets.items):
        return 1
    return int(np.sort(baskets.item_counts())[-task.top])
