"""What the owner asks of a provider, and how the provider's answer becomes the result."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from veilmine.outsourcing import selection
from veilmine.outsourcing.exchange import Answer
from veilmine.reading.baskets import Baskets
from veilmine.rules.result import MiningResult
from veilmine.thresholds import Share, Support, parse_confidence, parse_count, parse_max_length
from veilmine_common.errors import InputError
from veilmine_common.limits import MAX_ITEMSETS
from veilmine_common.patterns import Task

_BLIND_ENGINES = ("native", "spark")


@dataclass(frozen=True)
class Question:
    """Checked before any file is read or any provider hears of it."""

    support: Support
    # The counts of these two wait for the baskets.
    asked: Task
    sent: Task
    verify_in_full: bool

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
        is_blind: bool,
    ) -> Self:
        support = Support.parse_or_default(min_support, min_count)
        confidence = None if min_confidence is None else parse_confidence(min_confidence)
        if verify not in ("auto", "full"):
            raise InputError(f"{verify!r} is not a way to verify. Use auto or full.")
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
        if sent.top and min_support is None and min_count is None:
            support = Support()
        return cls(support, asked, sent, verify == "full")

    def tasks_for(self, baskets: Baskets) -> tuple[Task, Task]:
        """What the owner wants, and the part of it that the provider is given."""
        least = max(self.support.count_for_miners(len(baskets)), _least_for_top(baskets, self.sent))
        asked = replace(self.asked, min_count=self.support.min_count(len(baskets)))
        return asked, replace(self.sent, min_count=least)


def conclude(
    answer: Answer, baskets: Baskets, asked: Task, sent: Task, inputs: tuple[Path, ...]
) -> MiningResult:
    rules, disclosure, checked = answer
    itemsets, notes = selection.select(rules.itemsets, asked, sent)
    is_raised = sent.top and len(itemsets) == sent.top
    return MiningResult(
        itemsets,
        rules,
        len(baskets),
        int(itemsets.counts.min()) if is_raised else asked.min_count,
        asked.min_confidence,
        baskets.notes + notes,
        checked,
        disclosure,
        asked,
        inputs,
    )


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
