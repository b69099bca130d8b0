"""`audit`: how many of a file's items and rules a provider could name from a `symbols` upload."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from veilmine.auditing.matching import Statistics, match
from veilmine.io.names import name_key
from veilmine.outsourcing.ordering import lengths_of, order_itemsets, order_rules
from veilmine.sales.baskets import Baskets
from veilmine.sales.reader import Source, as_baskets, with_options
from veilmine.thresholds import Share, Support, parse_confidence, parse_max_length
from veilmine_common import limits
from veilmine_common.errors import InputError
from veilmine_common.miners.database import Database
from veilmine_common.miners.kernel import announcing_compilation
from veilmine_common.miners.native import find_itemsets
from veilmine_common.miners.rules import derive_rules
from veilmine_common.patterns import WHOLE, Task
from veilmine_common.progress import OnProgress, Stage, ignore_progress
from veilmine_common.ragged import Floats, Ints

_TOP_RULES = 100


@dataclass(frozen=True)
class Named:
    """How many a provider gets right. A rule is named when all of its items are."""

    items: int
    rules: int


@dataclass(frozen=True)
class AuditReport:
    """Lower bounds: a better attack, or better data, would name more."""

    min_count: int
    # The items that would be sent, and the most confident rules.
    items: int
    rules: int
    from_counts: Named
    from_background: Named
    # Those named from the background, the commonest first.
    named_items: list[str]
    notes: tuple[str, ...]


def audit(
    source: Source,
    *,
    min_support: Share | None = None,
    min_count: int | None = None,
    min_confidence: Share = "50%",
    max_length: int | None = None,
    background: Source | None = None,
    progress: OnProgress = ignore_progress,
    **reading: Any,
) -> AuditReport:
    """Play the provider, on this machine. Without `background`, half the sales stand in for it."""
    support = Support.parse_or_default(min_support, min_count)
    confidence = parse_confidence(min_confidence)
    length = parse_max_length(max_length)
    progress(Stage.READING, 0, 0)
    baskets = as_baskets(with_options(source, reading))
    if background is None:
        # The same split each time, so that a report can be repeated.
        upload, known = random_halves(baskets, np.random.default_rng(0))
    else:
        upload, known = baskets, as_baskets(background)

    task = Task(support.count_for_miners(len(baskets)), max_length=length)
    with announcing_compilation(progress):
        database = Database.of_baskets(baskets.contents, len(baskets.items), task.min_count)
    commonest_first = database.labels[::-1]
    top_rules = _top_rules(baskets, database, task, confidence, progress)

    # Items with equal counts can only be guessed among, so each is right once in that many.
    counts = baskets.item_counts()
    by_counts = 1 / np.bincount(counts)[counts]
    by_background = name_items(upload, known, commonest_first, progress)

    def named(chance_of_item: Floats) -> Named:
        rules = sum(chance_of_item[items].prod() for items in top_rules)
        return Named(round(chance_of_item[commonest_first].sum()), round(rules))

    notes = baskets.notes + known.notes
    if len(commonest_first) > limits.MAX_AUDIT_SYMBOLS:
        notes += (f"Only the {limits.MAX_AUDIT_SYMBOLS:,} commonest items were matched.",)
    return AuditReport(
        support.min_count(len(baskets)),
        len(commonest_first),
        len(top_rules),
        named(by_counts),
        named(by_background),
        [baskets.items[item] for item in commonest_first if by_background[item]],
        notes,
    )


def name_items(
    upload: Baskets, known: Baskets, commonest_first: Ints, on_progress: OnProgress
) -> Floats:
    """For each of the upload's items, 1 if the matching names it rightly, else 0."""
    is_named = np.zeros(len(upload.items))
    if not len(commonest_first):
        return is_named
    # In any telling order, ties would be broken by what the provider does not know.
    symbols = np.random.default_rng(0).permutation(commonest_first[: limits.MAX_AUDIT_SYMBOLS])
    candidates = np.argsort(-known.item_counts(), kind="stable")[: 3 * len(symbols) // 2 + 10]
    guesses = match(
        Statistics.of(upload.contents, len(upload.items), symbols),
        Statistics.of(known.contents, len(known.items), candidates),
        on_progress,
    )
    for item, guess in zip(symbols[guesses >= 0], candidates[guesses[guesses >= 0]], strict=True):
        is_named[item] = name_key(upload.items[item]) == name_key(known.items[guess])
    return is_named


def random_halves(baskets: Baskets, chance: np.random.Generator) -> tuple[Baskets, Baskets]:
    contents = baskets.contents
    in_first = chance.permutation(len(baskets))[contents.row_of_each_value()] % 2 == 0
    first, second = (
        Baskets(baskets.items, contents.keeping(half)) for half in (in_first, ~in_first)
    )
    if not len(first) or not len(second):
        raise InputError("There are too few baskets to split in two. Give --background.")
    return first, second


def _top_rules(
    baskets: Baskets, database: Database, task: Task, confidence: Fraction, on_progress: OnProgress
) -> list[Ints]:
    with announcing_compilation(on_progress):
        tree = find_itemsets(database, task, on_progress)
        parts = derive_rules(tree, confidence, on_progress)
    itemsets, position_of_row = order_itemsets(
        tree, lengths_of(tree), database.labels, baskets.items
    )
    rules = order_rules(itemsets, position_of_row[parts], len(baskets))
    return [itemsets.members[whole] for whole in rules.parts[:_TOP_RULES, WHOLE]]
