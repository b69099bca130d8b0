"""Running a method on the sales until every secret is hidden."""

import pkgutil
from typing import NamedTuple

import numpy as np

from veilmine.hiding.editable_sales import Countable, EditableSales
from veilmine.hiding.keys import Draws
from veilmine.hiding.methods.inputs import EditPass, MethodInputs
from veilmine.hiding.methods.registry import Method
from veilmine.hiding.methods.to_chance import LinkThinning
from veilmine.hiding.mined_patterns import MinedPatterns
from veilmine.hiding.targets import Ceiling, Link, Pattern, Targets
from veilmine.parameters import parameters
from veilmine_common.errors import HidingError, LimitError


class Edited(NamedTuple):
    """The sales as a method left them."""

    method: Method
    sales: EditableSales
    targets: Targets
    # The items that were edited for a threshold, now or in an earlier release.
    forced: frozenset[int]
    # The links that were thinned toward chance.
    thinned: frozenset[Link] = frozenset()


def sanitise(
    sales: EditableSales, mined: MinedPatterns, method: Method, inputs: MethodInputs
) -> Edited:
    """Hide the secrets in `sales`, which may be edited in place. `mined` is mined from them."""
    targets = inputs.targets
    if method.edit_pass:
        start, edit = sales.copy(), pkgutil.resolve_name(f"{__package__}.{method.edit_pass}")
        _meet_thresholds(sales, mined, method, edit, inputs)
        edits = sales.edits_since(start)
        forced = np.append(edits.removed[1], edits.invented[1])
        return Edited(method, sales, targets, frozenset(np.unique(forced).tolist()))

    thinning_class = pkgutil.resolve_name(f"{__package__}.{method.link_thinning}")
    thinning: LinkThinning = thinning_class(sales, inputs, method.splits)
    thinning.thin_to_chance(mined)
    sales, edit_count = thinning.sales, -1
    # Meeting either promise can break the other.
    while targets.thresholds.are_binding and sales.edit_count != edit_count:
        mined = _mined_after(method, sales, inputs)
        before = sales.edit_count
        _meet_thresholds(sales, mined, method, thinning.thin_to_thresholds, inputs)
        edit_count = sales.edit_count
        if edit_count != before:
            thinning.converge()
    return Edited(method, sales, targets, frozenset(thinning.forced), thinning.thinned)


def exceeded_ceilings(
    sales: Countable, mined: MinedPatterns, patterns: set[Pattern], targets: Targets, draws: Draws
) -> list[Ceiling]:
    """The ceilings that these patterns are still over. `patterns` gains sensitive items' rules."""
    if targets.items:
        patterns.update(mined.shortest_rules_with(frozenset(targets.items)))
    # Short ones first, since hiding one lowers every longer one that contains it.
    ordered = sorted(patterns, key=Pattern.order)
    ceilings = draws.ceilings(ordered, mined.min_count, targets.min_confidence)
    counts = sales.counts_of(ordered)
    return [each for each, count in zip(ceilings, counts, strict=True) if each.excess(*count) > 0]


def require_purchases(sales: Countable) -> None:
    """Refuse sales that hiding has emptied."""
    if not len(sales):
        raise HidingError("Hiding this would remove every purchase. Raise the threshold.")


def _meet_thresholds(
    sales: EditableSales, mined: MinedPatterns, method: Method, edit: EditPass, inputs: MethodInputs
) -> None:
    """Edit the sales in passes, since an edit can expose something else.

    A rule's antecedent may get rarer, and emptied baskets lower the count that a percentage means.
    """
    targets, patterns = inputs.targets, set(inputs.targets.patterns)
    while ceilings := exceeded_ceilings(sales, mined, patterns, targets, inputs.draws):
        edits_before = sales.edit_count
        edit(sales, mined, ceilings, inputs)
        if sales.edit_count == edits_before:
            raise _stuck(method, ceilings[0].pattern, sales, targets)
        mined = _mined_after(method, sales, inputs)
    require_purchases(sales)


def _mined_after(method: Method, sales: EditableSales, inputs: MethodInputs) -> MinedPatterns:
    targets, on_progress = inputs.targets, inputs.on_progress
    if not method.invents:
        # Split baskets raise the count that a percentage means, but a recipient may drop them.
        return MinedPatterns.of(sales, targets, on_progress, sales.count_before_splits())
    try:
        mined = MinedPatterns.of(sales, targets, on_progress)
        _ = mined.rules
    except LimitError:
        raise HidingError(
            f"{parameters(method=method.name)} invents so many purchases that the result is too "
            "large to check, so no file was written. Use another method."
        ) from None
    return mined


def _stuck(method: Method, pattern: Pattern, sales: EditableSales, targets: Targets) -> HidingError:
    is_exposed = targets.exposes(*sales.counts(pattern), len(sales))
    fault = "can still be mined" if is_exposed else "stays too near the threshold"
    return HidingError(
        f"With {parameters(method=method.name)}, `{targets.spell(pattern)}` {fault}, so no file "
        f"was written. Use another method{'' if is_exposed else ', or `margin=False`'}."
    )
