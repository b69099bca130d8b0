"""A request to mine, from its keywords to its result.

    request = MiningRequest.parse(source, invite, options)  # nothing is read or sent yet
    job = request.resolve(on_progress)                      # step 1
    answer = ...                                            # steps 2 to 6, in any way
    result = job.conclude(answer)

`mine` and `submit` differ only in how they get the `Answer`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypedDict

import numpy as np

from veilmine.mining.threshold_choice import choose
from veilmine.parameters import parameters
from veilmine.phrasing import counted
from veilmine.protocol.consent import choose_privacy
from veilmine.protocol.exchange import Answer
from veilmine.protocol.lattice import Lattice
from veilmine.protocol.verification import parse_verify
from veilmine.rules.filters import RuleFilter
from veilmine.rules.ranking import check_sort
from veilmine.rules.result import BaseMiningResult
from veilmine.rules.revenue import ItemsetRevenue
from veilmine.rules.tables import ItemsetTable
from veilmine.sales.baskets import Baskets
from veilmine.sales.categories import Categories, grouped_if_asked
from veilmine.sales.details import Day, Where
from veilmine.sales.reader import SalesSource, as_baskets, with_options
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
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.protocol.invite import Invite
from veilmine_common.protocol.limits import MAX_ITEMSETS

_BLIND_ENGINES = ("native", "spark")


class ReadingOptions(TypedDict, total=False):
    """The keywords that say how to read the sales. They are fields of `SalesFile`."""

    layout: str | None
    basket_column: str | Iterable[str]
    item_column: str | None
    category_column: str | None
    code_column: str | None
    quantity_column: str | None
    price_column: str | None
    total_column: str | None
    separator: str | None
    encoding: str | None
    sheet: str | Iterable[str]
    ignore: str | Iterable[str]
    skip_lines: int | None
    fill_down: bool
    counts: bool | None
    shared_ids: str | None
    where: Where | None
    since: Day | None
    until: Day | None
    date_column: str | None
    date_order: str | None
    family_column: str | None
    products: str | Iterable[str]
    non_products: str | Iterable[str]
    all_products: bool


class MiningOptions(ReadingOptions, total=False):
    """The keywords that `mine` and `submit` share. `mine` explains them."""

    min_support: Share | None
    min_count: int | None
    min_confidence: Share | None
    max_length: int | None
    closed: bool
    maximal: bool
    top_k: int | None
    categories: Categories | None
    filter: RuleFilter | None
    sort: str
    privacy: str | None
    algorithm: str
    engine: str
    verify: str


_MINING_KEYWORDS = MiningOptions.__optional_keys__ - ReadingOptions.__optional_keys__


@dataclass(frozen=True, eq=False)
class PreparedJob:
    """A request whose baskets have been read and whose thresholds are settled."""

    baskets: Baskets
    # What the owner wants, and the part of it that the provider is given.
    asked: Task
    sent: Task
    filter: RuleFilter
    sort: str = "evidence"

    def conclude(self, answer: Answer, inputs: tuple[Path, ...]) -> BaseMiningResult:
        """The result, with what the provider left undone: revenue, selection and filters."""
        baskets, asked, rules = self.baskets, self.asked, answer.rules
        itemset_revenue = None if baskets.money is None else ItemsetRevenue(baskets)
        found = replace(rules.itemsets, baskets=rules.baskets)
        rules = replace(rules, itemsets=found, itemset_revenue=itemset_revenue)
        itemsets, notes = select(found, asked, self.sent)
        min_count = asked.min_count
        if len(itemsets) == asked.top:
            min_count = int(itemsets.counts.min())
            rules = rules.down_to(min_count)
        result = BaseMiningResult(
            itemsets=itemsets,
            rules=rules,
            baskets=rules.baskets,
            min_count=min_count,
            min_confidence=asked.min_confidence,
            notes=baskets.notes + notes,
            checked=answer.checked,
            disclosure=answer.disclosure,
            asked=asked,
            sales=baskets,
            mined=rules,
            inputs=inputs,
        )
        return result.filter(self.filter).sorted(self.sort)


@dataclass(frozen=True, eq=False)
class MiningRequest:
    """What the owner asks for, checked before the sales are read or a provider hears of it."""

    source: SalesSource
    categories: Categories | None
    # None if the thresholds are to be chosen.
    support: Support | None
    has_auto_confidence: bool
    # The counts of these two tasks wait for the baskets.
    asked: Task
    sent: Task
    filter: RuleFilter
    is_remote: bool
    privacy: str
    verify: str
    sort: str = "evidence"

    @classmethod
    def parse(cls, source: SalesSource, remote: Invite | None, options: MiningOptions) -> Self:
        """The request that these keywords make, of a remote provider or of the embedded one."""
        reading = {name: each for name, each in options.items() if name not in _MINING_KEYWORDS}
        source = with_options(source, reading)
        privacy = choose_privacy(options.get("privacy"), remote)
        thresholds = options.get("min_support"), options.get("min_count")
        support: Support | None = Support.parse_or_default(*thresholds)
        asked = _task_of(options)
        if privacy == "blind":
            _check_can_run_blind(asked)
            sent = replace(asked, kind="all", top=None)
        else:
            sent = asked.as_far_as_engines_go()
        if thresholds == (None, None):
            if sent.top:
                # The provider searches for the count.
                support = Support()
            elif asked.min_confidence is not None and asked.kind == "all" and not asked.top:
                support = None
        return cls(
            source=source,
            categories=options.get("categories"),
            support=support,
            has_auto_confidence=options.get("min_confidence", "auto") == "auto",
            asked=asked,
            sent=sent,
            filter=_filter_of(options, asked),
            is_remote=remote is not None,
            privacy=privacy,
            verify=parse_verify(options.get("verify", "auto")),
            sort=check_sort(options.get("sort", "evidence"), asked.min_confidence is not None),
        )

    def resolve(self, on_progress: OnProgress) -> PreparedJob:
        """Step 1: read the baskets, and settle the thresholds for them."""
        on_progress(Stage.READING, 0, 0)
        baskets = grouped_if_asked(as_baskets(self.source), self.categories)
        # A misspelt name must not cost a job.
        self.filter.marked(baskets.items)
        check_sort(self.sort, has_prices=baskets.money is not None)
        support, asked, sent = self.support, self.asked, self.sent
        if support is None:
            given = None if self.has_auto_confidence else asked.min_confidence, asked.max_length
            choice = choose(baskets, *given, is_remote=self.is_remote)
            baskets = replace(baskets, notes=baskets.notes + choice.notes(len(baskets), *given))
            support = choice.support
            asked, sent = (
                replace(task, min_confidence=choice.confidence, max_length=choice.max_length)
                for task in (asked, sent)
            )
        least = max(support.count_for_miners(len(baskets)), _least_for_top(baskets, sent))
        asked = replace(asked, min_count=support.min_count(len(baskets)))
        return PreparedJob(baskets, asked, replace(sent, min_count=least), self.filter, self.sort)


def select(found: ItemsetTable, asked: Task, done: Task) -> tuple[ItemsetTable, tuple[str, ...]]:
    """The closed, maximal or commonest itemsets that were asked for, with notes on them."""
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


def _task_of(options: MiningOptions) -> Task:
    share = options.get("min_confidence", "auto")
    share = USUAL_CONFIDENCE if share == "auto" else share
    closed, maximal, top = options.get("closed"), options.get("maximal"), options.get("top_k")
    if closed and maximal:
        raise InputError(
            "Every maximal itemset is closed. Give only one of `closed=` and `maximal=`."
        )
    return Task(
        min_count=1,
        min_confidence=None if share is None else parse_confidence(share),
        max_length=parse_max_length(options.get("max_length")),
        engine=options.get("engine", "native"),
        algorithm=options.get("algorithm", "auto"),
        kind="closed" if closed else "maximal" if maximal else "all",
        top=None if top is None else min(parse_count(top, "`top_k=`"), MAX_ITEMSETS + 1),
    )


def _filter_of(options: MiningOptions, asked: Task) -> RuleFilter:
    given = options.get("filter")
    if not isinstance(given, RuleFilter | None):
        raise InputError("The filter must be a RuleFilter, such as RuleFilter(right='milk').")
    if given and asked.min_confidence is None:
        given.check_for_itemsets()
    return given or RuleFilter()


def _check_can_run_blind(task: Task) -> None:
    if task.engine not in _BLIND_ENGINES:
        choice = parameters(engine=task.engine)
    elif task.algorithm not in ("auto", "apriori"):
        choice = parameters(algorithm=task.algorithm)
    else:
        return
    raise InputError(
        f"{choice} cannot run blind: only Apriori can, native or on Spark. Leave it out, "
        "use the embedded provider, or accept `privacy='symbols'`."
    )


def _least_for_top(baskets: Baskets, task: Task) -> int:
    """The lowest count that the top k can have, which is that of the k-th commonest item."""
    if task.kind != "all" or not task.top or task.top > len(baskets.items):
        return 1
    return int(np.sort(baskets.item_counts())[-task.top])


def _condensed(itemsets: ItemsetTable, kind: str) -> ItemsetTable:
    """The itemsets with no superset among them; for "closed", with none of the same count."""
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
    """The commonest itemsets, and how many more tie with the last. Ties go by length and name."""
    if len(itemsets) <= count:
        return itemsets, 0
    order = np.argsort(-itemsets.counts, kind="stable")
    kept = np.zeros(len(itemsets), dtype=np.bool_)
    kept[order[:count]] = True
    tied = np.count_nonzero(itemsets.counts[order[count:]] == itemsets.counts[order[count - 1]])
    return itemsets.where(kept), int(tied)
