"""The methods by name, and the loop that applies one until every secret has met its aim."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from veilmine.hiding.keys import Ceiling, Draws
from veilmine.hiding.methods import published
from veilmine.hiding.methods.best.search import hide_at_least_cost
from veilmine.hiding.methods.inputs import EditPass, MethodInputs
from veilmine.hiding.methods.to_chance import LinkThinning
from veilmine.hiding.mined_patterns import MinedPatterns
from veilmine.hiding.sales import Sales
from veilmine.hiding.targets import Link, Pattern, Targets
from veilmine_common.errors import HidingError, InputError, LimitError
from veilmine_common.ragged import Ints


@dataclass(frozen=True)
class Method:
    name: str
    # None for the methods that thin links to chance. The others hide only at the thresholds.
    edit: EditPass | None = None
    takes_itemsets: bool = True
    invents: bool = False
    splits: bool = False

    @property
    def hides_links(self) -> bool:
        return self.edit is None

    def check_fit(self, targets: Targets) -> None:
        for pattern, secret in targets.patterns.items():
            if not pattern.antecedent and not self.takes_itemsets:
                raise InputError(
                    f"--method {self.name} hides only rules, and `{secret}` is an itemset. "
                    "Name a rule, or use another method."
                )
            if len(pattern.whole) == 1 and not targets.thresholds.are_binding:
                raise InputError(
                    f"`{secret}` is one product, which is no link. To hide all of its links, use "
                    "--item; to make it infrequent, give --min-support or --min-count."
                )


METHODS = {
    method.name: method
    for method in (
        Method("split", splits=True),
        Method("remove"),
        Method("best", hide_at_least_cost),
        Method("fsr", published.fsr),
        Method("minfia", published.minfia),
        Method("maxfia", published.maxfia),
        Method("iga", published.iga),
        Method("swa", published.swa),
        Method("isl", published.isl, takes_itemsets=False, invents=True),
        Method("dsr", published.dsr, takes_itemsets=False),
        Method("hybrid", published.hybrid, takes_itemsets=False, invents=True),
        Method("two-scan", published.two_scan, takes_itemsets=False),
    )
}
# Stands for `split` or `remove`, until the sales show which is the safer.
SPLIT_OR_REMOVE = Method("split or remove")


class Edited(NamedTuple):
    method: Method
    sales: Sales
    targets: Targets
    # The items that were edited for a threshold, now or in an earlier release.
    forced: frozenset[int]
    # The links that were thinned toward chance.
    thinned: frozenset[Link] = frozenset()


class Countable(Protocol):
    def __len__(self) -> int: ...
    def item_counts(self) -> Ints: ...
    def counts_of(self, patterns: list[Pattern]) -> list[tuple[int, int | None]]: ...


def choose_method(name: str | None, margin: bool, keeps_columns: bool) -> Method:
    if name is None:
        if margin and not keeps_columns:
            return SPLIT_OR_REMOVE
        name = "remove" if margin else "best"
    if name not in METHODS:
        raise InputError(f"{name!r} is not a method. Use one of: {', '.join(METHODS)}.")
    if METHODS[name].splits and keeps_columns:
        raise InputError(
            "--method split takes no --keep: a kept time or customer would join a basket's parts "
            "again. Use --method remove."
        )
    return METHODS[name]


def sanitise(sales: Sales, mined: MinedPatterns, method: Method, inputs: MethodInputs) -> Edited:
    """`findings` are those of `sales`, which may be edited in place."""
    targets = inputs.targets
    if method.edit:
        start = sales.copy()
        _meet_thresholds(sales, mined, method, method.edit, inputs)
        edits = sales.edits_since(start)
        forced = np.append(edits.removed[1], edits.invented[1])
        return Edited(method, sales, targets, frozenset(np.unique(forced).tolist()))

    thinning = LinkThinning(sales, inputs, method.splits)
    thinning.thin_to_chance(mined)
    sales, edit_count = thinning.sales, -1
    # Meeting either promise can break the other.
    while targets.thresholds.are_binding and sales.edit_count != edit_count:
        mined = _mined_after(method, sales, inputs)
        before = sales.edit_count
        _meet_thresholds(sales, mined, method, thinning.thin_to_thresholds, inputs)
        edit_count = sales.edit_count
        if edit_count != before:
            thinning.settle()
    return Edited(method, sales, targets, frozenset(thinning.forced), thinning.thinned)


def _meet_thresholds(
    sales: Sales, mined: MinedPatterns, method: Method, edit: EditPass, inputs: MethodInputs
) -> None:
    """Edit the sales in passes, since an edit can expose something else.

    A rule's antecedent may get rarer, and emptied baskets lower the count that a percentage means.
    """
    targets, patterns = inputs.targets, set(inputs.targets.patterns)
    while ceilings := exceeded_ceilings(sales, mined, patterns, targets, inputs.draws):
        edits_before = sales.edit_count
        edit(sales, mined, ceilings, inputs)
        if sales.edit_count == edits_before:
            raise _stuck(method, ceilings[0], sales, targets)
        mined = _mined_after(method, sales, inputs)
    if not len(sales):
        raise nothing_left()


def exceeded_ceilings(
    sales: Countable, mined: MinedPatterns, patterns: set[Pattern], targets: Targets, draws: Draws
) -> list[Ceiling]:
    """`patterns` gains the rules of sensitive items as they are met with."""
    if targets.items:
        patterns.update(mined.shortest_rules_with(frozenset(targets.items)))
    # Short ones first, since hiding one lowers every longer one that contains it.
    ordered = sorted(patterns, key=Pattern.order)
    ceilings = draws.ceilings(ordered, mined.min_count, targets.min_confidence)
    counts = sales.counts_of(ordered)
    return [
        ceiling
        for ceiling, count in zip(ceilings, counts, strict=True)
        if ceiling.excess(*count) > 0
    ]


def nothing_left() -> HidingError:
    return HidingError("Hiding this would remove every purchase. Raise the threshold.")


def _mined_after(method: Method, sales: Sales, inputs: MethodInputs) -> MinedPatterns:
    if not method.invents:
        # Split baskets raise the count that a percentage means, but a recipient may drop them.
        return MinedPatterns.of(
            sales, inputs.targets, inputs.on_progress, sales.count_before_splits()
        )
    try:
        mined = MinedPatterns.of(sales, inputs.targets, inputs.on_progress)
        _ = mined.rules
    except LimitError:
        raise HidingError(
            f"--method {method.name} invents so many purchases that the result is too large to "
            "check, so no file was written. Use another method."
        ) from None
    return mined


def _stuck(method: Method, ceiling: Ceiling, sales: Sales, targets: Targets) -> HidingError:
    is_exposed = targets.exposes(*sales.counts(ceiling.pattern), len(sales))
    fault = "can still be mined" if is_exposed else "stays too near the threshold"
    return HidingError(
        f"With --method {method.name}, `{targets.spell(ceiling.pattern)}` {fault}, so no file was "
        f"written. Use another method{'' if is_exposed else ', or --margin none'}."
    )
