"""What every method of hiding is given."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from veilmine.hiding.keys import Ceiling, Draws
from veilmine.hiding.mined_patterns import MinedPatterns
from veilmine.hiding.sales import Sales
from veilmine.hiding.targets import Targets
from veilmine_common.progress import OnProgress
from veilmine_common.ragged import Ints, Mask, Words


@dataclass(frozen=True, eq=False)
class MethodInputs:
    """The baskets are in a secret order, so a method may break its ties by position."""

    targets: Targets
    draws: Draws
    # Baskets that an earlier release holds. An edit to one of them may show in a comparison.
    settled: Mask
    # All the baskets that had an earlier release's edits repeated, even if only by coincidence.
    matched: Mask
    # Those that plainly are in an earlier release.
    known: Mask
    # The rows of `Release.links` of all the earlier releases.
    earlier_links: Words
    original: Sales
    seed: int
    on_progress: OnProgress

    def new_if_any(self, baskets: Ints) -> Ints:
        """The settled baskets wait for a later pass, which may find them not needed."""
        is_new = ~self.settled[baskets]
        return baskets[is_new] if is_new.any() else baskets

    def in_order(self, baskets: Ints, rank: Ints) -> Ints:
        """The lowest rank first, but every new basket before a settled one."""
        return baskets[np.lexsort((rank[baskets], self.settled[baskets]))]


# Edits the sales toward the aims that are not met yet. It is called again until all are.
EditPass = Callable[[Sales, MinedPatterns, list[Ceiling], MethodInputs], None]
