"""`audit`: how many of a file's items and rules a provider could name from a `symbols` upload.

The attack matches the symbols' counts to those of similar sales, the background. If symbols a and
b are items i and j, then a's count should be near i's, and a and b should be together about as
often as chance would have it, times the lift of i and j. Every symbol starts with a spread of
guesses by count. The evidence of the pairs is then turned up step by step.
"""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from veilmine.io.names import name_key
from veilmine.rules.native import mine_here
from veilmine.sales.baskets import Baskets
from veilmine.sales.reader import SalesSource, as_baskets, with_options
from veilmine.thresholds import Share, Support, parse_confidence, parse_max_length
from veilmine_common.errors import InputError
from veilmine_common.miners.database import Database
from veilmine_common.miners.kernel import announcing_compilation
from veilmine_common.patterns import WHOLE, Task
from veilmine_common.progress import OnProgress, Stage, ignore_progress
from veilmine_common.ragged import Floats, Ints, Ragged

# Matching takes time in the cube of this.
MAX_AUDIT_SYMBOLS = 1000
_TOP_RULES = 100

# A pair's lift is drawn toward what its items' usual lifts predict, as by this many baskets.
_PRIOR_BASKETS = 3.0
# Popularity drifts between shops and periods by about this share.
_DRIFT = 0.03
# It ends well under 1, as the background is noisy too and each pair is counted from both ends.
_PAIR_WEIGHTS = np.geomspace(0.02, 0.4, 80)
_FIRST_ROUNDS, _LATER_ROUNDS = 40, 8
_UNLIKELY = 1e-4
# Dense sales have scores this far apart that still matter, so balancing needs double precision.
_LEAST_LOG_ODDS = -200
_COMMONEST_TRIED = (6, 8, 10, 12, 15, 18, 22, 27, 33, 40)
_DENSE_SHARE = 0.1

# Half the bytes take half the time.
_Singles = NDArray[np.float32]


@dataclass(frozen=True)
class NamedCounts:
    """How many items and rules a provider gets right. A rule is named when all its items are."""

    items: int
    rules: int


@dataclass(frozen=True)
class AuditReport:
    """What a provider could name. These are lower bounds: a better attack or data names more."""

    min_count: int
    # The items that would be sent, and the most confident rules.
    items: int
    rules: int
    from_counts: NamedCounts
    from_background: NamedCounts
    # Those named from the background, the commonest first.
    named_items: list[str]
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class PairCounts:
    """How often some items sold, alone and in pairs."""

    baskets: int
    counts: Floats
    # With zeros on the diagonal.
    pair_counts: Floats

    @classmethod
    def of(cls, contents: Ragged, item_count: int, items: Ints) -> Self:
        ones = np.ones(len(contents.values))
        shape = (len(contents), item_count)
        matrix = csr_array((ones, contents.values, contents.starts), shape)[:, items]
        pairs = (matrix.T @ matrix).toarray()
        counts = pairs.diagonal().copy()
        np.fill_diagonal(pairs, 0)
        return cls(len(contents), counts, pairs)

    def pairs_by_chance(self) -> Floats:
        expected = np.outer(self.counts, self.counts) / self.baskets
        np.fill_diagonal(expected, 0)
        return expected


def audit(
    source: SalesSource,
    *,
    min_support: Share | None = None,
    min_count: int | None = None,
    min_confidence: Share = "50%",
    max_length: int | None = None,
    background: SalesSource | None = None,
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

    task = Task(support.count_for_miners(len(baskets)), confidence, length)
    with announcing_compilation(progress):
        database = Database.of_baskets(baskets.contents, len(baskets.items), task.min_count)
    commonest_first = database.labels[::-1]
    del database
    top_rules = _top_rules(baskets, task, progress)

    # Items with equal counts can only be guessed among, so each is right once in that many.
    counts = baskets.item_counts()
    by_counts = 1 / np.bincount(counts)[counts]
    by_background = name_items(upload, known, commonest_first, progress)

    def named(chance_of_item: Floats) -> NamedCounts:
        rules = sum(chance_of_item[items].prod() for items in top_rules)
        return NamedCounts(round(chance_of_item[commonest_first].sum()), round(rules))

    notes = baskets.notes + known.notes
    if len(commonest_first) > MAX_AUDIT_SYMBOLS:
        notes += (f"Only the {MAX_AUDIT_SYMBOLS:,} commonest items were matched.",)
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
    symbols = np.random.default_rng(0).permutation(commonest_first[:MAX_AUDIT_SYMBOLS])
    candidates = np.argsort(-known.item_counts(), kind="stable")[: 3 * len(symbols) // 2 + 10]
    guesses = _match(
        PairCounts.of(upload.contents, len(upload.items), symbols),
        PairCounts.of(known.contents, len(known.items), candidates),
        on_progress,
    )
    for item, guess in zip(symbols[guesses >= 0], candidates[guesses[guesses >= 0]], strict=True):
        is_named[item] = name_key(upload.items[item]) == name_key(known.items[guess])
    return is_named


def random_halves(baskets: Baskets, chance: np.random.Generator) -> tuple[Baskets, Baskets]:
    """The baskets split in two at random."""
    contents = baskets.contents
    in_first = chance.permutation(len(baskets))[contents.row_of_each_value()] % 2 == 0
    first, second = (
        Baskets(baskets.items, contents.keeping(half)) for half in (in_first, ~in_first)
    )
    if not len(first) or not len(second):
        raise InputError("There are too few baskets to split in two. Give `background=`.")
    return first, second


def _top_rules(baskets: Baskets, task: Task, on_progress: OnProgress) -> list[Ints]:
    """The items of each of the most confident rules.

    Rules that never fail come first, the commonest ahead. So if a few very common items make enough
    of those, a lower count adds nothing, and in dense data it would pass every limit.
    """
    counts = np.sort(baskets.item_counts())[::-1]
    higher = {int(counts[size - 1]) for size in _COMMONEST_TRIED if size <= len(counts)}
    for count in sorted(higher, reverse=True):
        if count > max(task.min_count, _DENSE_SHARE * len(baskets)):
            certain = replace(task, min_count=count, min_confidence=Fraction(1))
            if len(rules := mine_here(baskets, certain, on_progress)) >= _TOP_RULES:
                break
    else:
        rules = mine_here(baskets, task, on_progress)
    return [rules.itemsets.members[whole] for whole in rules.parts[:_TOP_RULES, WHOLE]]


# BLAS's threads gain little on matrices of this size, and on a busy machine they wait by spinning.
@threadpool_limits.wrap(limits=1, user_api="blas")  # type: ignore[untyped-decorator]
def _match(upload: PairCounts, background: PairCounts, on_progress: OnProgress) -> Ints:
    """For each symbol, its likeliest position among the background's items, or -1."""
    by_count = _count_scores(upload, background).astype(np.float32)
    lift = _smoothed_lift(background).astype(np.float32)
    pairs, counts = upload.pair_counts.astype(np.float32), upload.counts.astype(np.float32)
    log_lift, shares = np.log(lift), counts[:, None] / upload.baskets
    belief, discount = _balanced(by_count, np.ones(len(lift)), _FIRST_ROUNDS)
    for step, weight in enumerate(_PAIR_WEIGHTS.tolist()):
        on_progress(Stage.AUDITING, step, len(_PAIR_WEIGHTS))
        # Soon each symbol has only a few guesses that matter.
        likely = np.where(belief > _UNLIKELY, belief, 0)
        guesses = csr_array(likely) if 30 * np.count_nonzero(likely) < likely.size else likely
        lifts = guesses @ lift
        # The Poisson log-likelihood of a symbol's pairs, given what the others are believed to be.
        expected = shares * (counts @ lifts - counts[:, None] * lifts)
        by_pairs = pairs @ (guesses @ log_lift) - expected
        update, discount = _balanced(by_count + weight * by_pairs, discount, _LATER_ROUNDS)
        belief = (belief + update) / 2
    symbols, items = linear_sum_assignment(belief, maximize=True)
    guesses = np.full(len(upload.counts), -1)
    guesses[symbols] = items
    return guesses


def _count_scores(upload: PairCounts, background: PairCounts) -> Floats:
    """How well each symbol's count fits each item's, on the square-root scale of even noise."""
    scale = upload.baskets / background.baskets
    expected = background.counts * scale
    variance = (1 + scale + _DRIFT**2 * expected) / 4
    distances = (np.sqrt(upload.counts)[:, None] - np.sqrt(expected)) ** 2 / variance
    # Student's t: an item whose sales have changed must stay possible.
    scores: Floats = -5 * np.log1p(distances / 9)
    return scores


def _smoothed_lift(sales: PairCounts) -> Floats:
    """Each pair's lift, drawn toward what its two items' other lifts predict."""
    by_chance = sales.pairs_by_chance()
    # Some items are bought with everything, since they come in long baskets.
    affinity = np.ones(len(sales.counts))
    for _ in range(20):
        fitted = (sales.pair_counts.sum(axis=1) + 1) / (by_chance @ affinity + 1)
        affinity = np.sqrt(affinity * fitted)
    usual = np.outer(affinity, affinity)
    lift: Floats = (
        usual * (sales.pair_counts + _PRIOR_BASKETS) / (by_chance * usual + _PRIOR_BASKETS)
    )
    return lift


def _balanced(scores: _Singles, discount: Floats, rounds: int) -> tuple[_Singles, Floats]:
    """Chances from scores, such that each symbol is one item and each item at most one symbol.

    It starts from each item's `discount`, and returns that too, as the next scores need a like one.
    """
    odds = np.exp(
        np.maximum(scores - scores.max(axis=1, keepdims=True), _LEAST_LOG_ODDS), dtype=np.float64
    )
    for _ in range(rounds):
        demand = (1 / (odds @ discount)) @ odds
        discount = np.clip(1 / demand, np.exp(_LEAST_LOG_ODDS), 1)
    return (odds * discount / (odds @ discount)[:, None]).astype(np.float32), discount
