"""What every method of hiding is given."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from veilmine.hiding.editable_sales import EditableSales
from veilmine.hiding.keys import Draws
from veilmine.hiding.mined_patterns import MinedPatterns
from veilmine.hiding.targets import Ceiling, Targets
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Ints, Mask, Words

_Step = TypeVar("_Step")


@dataclass(frozen=True, eq=False)
class MethodInputs:
    """What a method knows beside the sales that it edits.

    The baskets are in a secret order, so a method may break its ties by position.
    """

    targets: Targets
    draws: Draws
    # Baskets that an earlier release holds. An edit to one of them may show in a comparison.
    reserved: Mask
    # All the baskets that had an earlier release's edits repeated, even if only by coincidence.
    matched: Mask
    # Those that plainly are in an earlier release.
    surely_released: Mask
    # The rows of `ReleaseRecord.links` of all the earlier releases.
    earlier_links: Words
    original: EditableSales
    # Follows from the key and the sales.
    seed: int
    on_progress: OnProgress

    def new_if_any(self, baskets: Ints) -> Ints:
        """The baskets that are not reserved, or all if none is. A later pass may need no more."""
        is_new = ~self.reserved[baskets]
        return baskets[is_new] if is_new.any() else baskets

    def in_order(self, baskets: Ints, rank: Ints) -> Ints:
        """The baskets from the lowest rank up, but every new one before a reserved one."""
        return baskets[np.lexsort((rank[baskets], self.reserved[baskets]))]

    def with_progress(self, steps: Sequence[_Step]) -> Iterator[_Step]:
        """Each step in turn, reported as progress."""
        for done, step in enumerate(steps):
            self.on_progress(Stage.HIDING, done, len(steps))
            yield step


# Edits the sales in place, toward the ceilings that are still exceeded. It is called again until
# none is. The written file is checked whatever made it.
EditPass = Callable[[EditableSales, MinedPatterns, list[Ceiling], MethodInputs], None]
