"""Step 6 with `symbols`: the one check of a provider's result. docs/verification.md has the odds.

`check_result` is the way in. Its two halves raise a `VerificationError` or return:

- `reveal` requires that the result is well formed, that its single items have the owner's own
  counts and that each rule follows from the itemsets. It then names the symbols.
- `verify` mines the owner's baskets again, requires the same itemsets, and that no rule is missing.

The miners are imported where they are used, as numba is slow to load and `reveal` needs none.
"""

import math
from collections.abc import Callable, Sized
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from veilmine.phrasing import counted
from veilmine.protocol.lattice import MISSING, Lattice
from veilmine.randomness import secret_permutation, secret_words
from veilmine.rules.ordering import lengths_of, order_itemsets, order_rules
from veilmine.rules.tables import ItemsetTable, RuleTable
from veilmine.sales.baskets import Baskets
from veilmine_common.errors import InputError, LimitError, VerificationError
from veilmine_common.patterns import COUNT, ROOT, Patterns, Task, Triples
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.protocol.limits import LONGEST_ITEMSET, MAX_ITEMSETS
from veilmine_common.ragged import Ints

if TYPE_CHECKING:
    from veilmine_common.miners.database import Database

# The items of all the itemsets in a result. Only closed and maximal ones can pass it.
MAX_MEMBERS = LONGEST_ITEMSET * MAX_ITEMSETS

# Up to these sizes a sample would save nothing, so everything is checked.
CHEAP_PURCHASES = 1_000_000
CHEAP_ITEMSETS = 200_000
# Past them, a sample finds one targeted change with this chance or more.
SHARE_OF_SLICES = 0.1
# Changes to a random 1% then escape with a chance of 0.99 ** 2000, or 2 in a billion.
LEAST_ITEMSETS = 2000

_DIFFERS = "its itemsets differ from a recount"
_OUTNUMBERS = "an itemset outnumbers a part of itself"


def parse_verify(way: str) -> str:
    """The owner's choice of how much to check."""
    if way not in ("auto", "full", "sample"):
        raise InputError(f"{way!r} is not a way to verify. Use auto, full or sample.")
    return way


def check_result(
    patterns: Patterns,
    task: Task,
    item_of_symbol: Ints,
    baskets: Baskets,
    way: str,
    on_progress: OnProgress,
    *,
    is_embedded: bool = False,
) -> tuple[RuleTable, str]:
    """The provider's untrusted tables as rules by name, and a sentence on what was checked."""
    on_progress(Stage.CHECKING, 0, 0)
    task = as_answered(task, patterns)
    rules = reveal(patterns, task, item_of_symbol, baskets)
    # The embedded provider is the owner's own process, so there is no other party to doubt.
    if is_embedded and way == "auto":
        return rules, "Checked the result's consistency; it was mined here."
    return rules, verify(rules, baskets, task, way != "sample", on_progress)


def as_answered(task: Task, patterns: Patterns) -> Task:
    """The task that the result must meet. For the top k, it has the provider's count.

    A result that is right at that count, and has k itemsets, holds the top k.
    """
    counts = patterns.itemsets[:, COUNT]
    counts = counts[counts > 0]
    if task.top and len(counts) >= task.top:
        return replace(task, min_count=max(task.min_count, int(counts.min())), top=None)
    return replace(task, top=None)


def reveal(patterns: Patterns, task: Task, item_of_symbol: Ints, baskets: Baskets) -> RuleTable:
    """The result by name, once it is known to agree with itself and the single items."""
    tree = patterns.itemsets
    _check_tree(tree, task, baskets.item_counts()[item_of_symbol])
    lengths = lengths_of(tree)
    longest = min(task.max_length or LONGEST_ITEMSET, LONGEST_ITEMSET)
    _require(
        lengths <= (longest if task.kind == "all" else len(baskets.items)), "an itemset is too long"
    )
    if lengths[tree[:, COUNT] > 0].sum(dtype=np.int64) > MAX_MEMBERS:
        raise LimitError(f"The itemsets hold more than {MAX_MEMBERS:,} items. Raise the threshold.")
    itemsets, position_of_row = order_itemsets(tree, lengths, item_of_symbol, baskets.items)
    for items, _ in itemsets.by_length():
        _require(items[:, 1:] != items[:, :-1], "an itemset repeats an item")
        _require((items[1:] != items[:-1]).any(axis=1), "an itemset comes twice")

    _require((patterns.rules > ROOT) & (patterns.rules < len(tree)), "a rule names no itemset")
    rules = order_rules(itemsets, position_of_row[patterns.rules], len(baskets))
    _check_rules(rules.parts, itemsets, task)
    _require((rules.parts[1:] != rules.parts[:-1]).any(axis=1), "a rule comes twice")
    return rules


def verify(
    rules: RuleTable, baskets: Baskets, task: Task, in_full: bool, on_progress: OnProgress
) -> str:
    """Recount a result that `reveal` has passed, and say how much of it was checked."""
    from veilmine_common.miners.database import Database
    from veilmine_common.miners.kernel import announcing_compilation
    from veilmine_common.miners.rules import derive_rules

    def report(stage: Stage, done: int, total: int) -> None:
        on_progress(stage if stage is Stage.COMPILING else Stage.CHECKING, done, total)

    itemsets = rules.itemsets
    with announcing_compilation(report):
        database = Database.of_baskets(baskets.contents, len(baskets.items), task.min_count)
        is_cheap = database.counts.sum() <= CHEAP_PURCHASES and len(itemsets) <= CHEAP_ITEMSETS
        if not (in_full or is_cheap):
            slices = ItemsetSlices(itemsets, database, has_every_single=task.kind == "all")
            chosen = slices.enough_of(secret_permutation(database.item_count))
            if len(chosen) < database.item_count:
                if task.kind == "all":
                    lattice = _checked_lattice(itemsets)
                    _require_every(rules, lambda: lattice.rules(task.min_confidence))
                return (
                    f"Recounted {slices.compare(chosen, task, report):,} of "
                    f"{counted(len(itemsets), 'itemset')} in {len(chosen):,} of "
                    f"{database.item_count:,} secret slices, and checked every rule against the "
                    "itemsets. `verify='full'` recounts them all."
                )
        tree = _recount(itemsets, database, task, None, report)
        _require_every(rules, lambda: derive_rules(tree, task.min_confidence, report))
    return "Checked the whole result against your own baskets."


class ItemsetSlices:
    """A result's itemsets grouped by their rarest item, for a check by sample.

    A slice is mined again whole, so it shows altered, invented and omitted itemsets alike. The
    provider cannot tell which slices will be chosen.
    """

    def __init__(
        self, itemsets: ItemsetTable, database: "Database", has_every_single: bool = True
    ) -> None:
        self._itemsets, self._database = itemsets, database
        rank = np.zeros(len(itemsets.names), dtype=np.int32)
        rank[database.labels] = np.arange(database.item_count)
        members = itemsets.members
        self._slice_of_itemset = np.minimum.reduceat(rank[members.values], members.starts[:-1])
        # Single items are compared elsewhere, and every mining has them all.
        self._is_single = (members.lengths() == 1) & has_every_single

    def enough_of(self, order: Ints) -> Ints:
        """The first slices in this order: a tenth of them, or more to hold enough itemsets."""
        sizes = np.bincount(self._slice_of_itemset[~self._is_single], minlength=len(order))
        to_hold_enough = int(sizes[order].cumsum().searchsorted(LEAST_ITEMSETS)) + 1
        return order[: max(to_hold_enough, math.ceil(SHARE_OF_SLICES * len(order)))]

    def compare(self, chosen: Ints, task: Task, on_progress: OnProgress) -> int:
        """Mine these slices, and return how many itemsets were found equal."""
        theirs = self._itemsets.where(self._is_single | np.isin(self._slice_of_itemset, chosen))
        _recount(theirs, self._database, task, chosen, on_progress)
        return len(theirs)


def _check_tree(tree: Triples, task: Task, own_counts: Ints) -> None:
    """Require a tree whose rows can be followed, and whose counts fit the owner's own."""
    parents, symbols, counts = tree[1:].T
    _require((parents >= ROOT) & (parents <= np.arange(len(parents))), "an itemset has no parent")
    _require((symbols >= 0) & (symbols < len(own_counts)), "it names a symbol that was not sent")
    is_listed = (counts != 0) | (task.kind == "all")
    _require(counts[is_listed] >= task.min_count, "an itemset is under the threshold")
    if task.kind != "all":
        _require(counts <= own_counts[symbols], _OUTNUMBERS)
        return
    single = parents == ROOT
    frequent = np.count_nonzero(own_counts >= task.min_count)
    _require(single.sum() == frequent, "a single item is missing or repeated")
    _require(counts[single] == own_counts[symbols[single]], "a single item is miscounted")
    _require(
        single | (counts <= np.minimum(tree[parents, COUNT], own_counts[symbols])),
        _OUTNUMBERS,
    )


def _check_rules(parts: Triples, itemsets: ItemsetTable, task: Task) -> None:
    """Require that each rule is an itemset split in two, and meets the confidence."""
    if not len(parts):
        return
    if task.min_confidence is None:
        raise _wrong_result("it has rules that were not asked for")
    whole, antecedent, consequent = parts.T
    # Sums of secret random words, which wrap around, stand in for the sets themselves.
    words = secret_words(len(itemsets.names))[itemsets.members.values]
    sums = np.add.reduceat(words, itemsets.members.starts[:-1])
    _require(sums[antecedent] + sums[consequent] == sums[whole], "a rule's sides do not add up")
    count, left, right = (itemsets.counts[column] for column in (whole, antecedent, consequent))
    _require(count <= np.minimum(left, right), _OUTNUMBERS)
    numerator, denominator = task.min_confidence.as_integer_ratio()
    _require(count * denominator >= left * numerator, "a rule is under the confidence")


def _checked_lattice(itemsets: ItemsetTable) -> Lattice:
    """The itemsets' lattice, in which each must have all its subsets and outnumber none."""
    lattice = Lattice.of(itemsets)
    for shorter, level in enumerate(lattice.levels[1:]):
        _require(level.without != MISSING, "an itemset lacks a subset")
        of_subsets = lattice.counts[shorter][level.without]
        _require(lattice.counts[shorter + 1][:, None] <= of_subsets, _OUTNUMBERS)
    return lattice


def _recount(
    theirs: ItemsetTable, database: "Database", task: Task, slices: Ints | None, report: OnProgress
) -> Triples:
    """The owner's own tree, of these slices or of all. Raises unless it holds the same itemsets."""
    from veilmine_common.miners import native

    # In a tree of closed itemsets, each may take a row for each of its items.
    rows = len(theirs) if task.kind == "all" else min(len(theirs.members.values), MAX_ITEMSETS)
    try:
        if slices is None:
            tree = native.find_itemsets(database, replace(task, algorithm="auto"), report, rows)
        else:
            tree = native.find_slices(database, task, slices.tolist(), report, rows)
    except LimitError:
        raise _wrong_result(_DIFFERS) from None
    _require(_have_equal_fingerprints(theirs, tree, database.labels), _DIFFERS)
    return tree


def _have_equal_fingerprints(theirs: ItemsetTable, tree: Triples, item_of_label: Ints) -> bool:
    """An itemset's fingerprint is its count plus a secret random word for each of its items.

    Sorting those is far quicker than sorting itemsets. Two counts of one itemset never share a
    fingerprint, and two itemsets do with a chance of 2**-64.
    """
    from veilmine_common.miners.tree import sum_along_paths

    words = secret_words(len(theirs.names))
    own = sum_along_paths(tree, words[item_of_label])
    own += tree[:, COUNT].astype(np.uint64)
    own = own[tree[:, COUNT] > 0]
    claimed = theirs.counts.astype(np.uint64)
    for rows, block in theirs.members.blocks():
        claimed[rows] += np.add.reduceat(words[block.values], block.starts[:-1])
    own.sort()
    claimed.sort()
    return np.array_equal(own, claimed)


def _require_every(rules: RuleTable, derive: Callable[[], Sized]) -> None:
    """Require every rule. Those returned are right and come once, so counting them is enough."""
    try:
        _require(len(derive()) == len(rules), "a rule is missing")
    except LimitError:
        raise _wrong_result("a rule is missing") from None


def _require(holds: object, fault: str) -> None:
    if not np.all(np.asarray(holds)):
        raise _wrong_result(fault)


def _wrong_result(fault: str) -> VerificationError:
    return VerificationError(
        f"The provider's result is wrong ({fault}), so nothing was written. "
        "Tell the provider's operator, or mine without `provider=`."
    )
