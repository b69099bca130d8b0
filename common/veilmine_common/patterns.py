"""What is asked of a miner, and what it finds. Results stay in arrays."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

import numpy as np
from numpy.typing import NDArray

from veilmine_common.ragged import Ints

# Itemsets are the rows of a prefix tree: each is its parent row plus one item.
PARENT, ITEM, COUNT = 0, 1, 2
# Row 0 is the empty set.
ROOT = 0
# A rule is three row numbers in that tree.
WHOLE, ANTECEDENT, CONSEQUENT = 0, 1, 2

# Rows of three numbers: a tree of itemsets, or the rules over one.
Triples = NDArray[np.int32]


@dataclass(frozen=True)
class Task:
    """What a miner is asked for. Thresholds are inclusive, and no confidence means no rules."""

    min_count: int
    min_confidence: Fraction | None = None
    max_length: int | None = None
    engine: str = "native"
    algorithm: str = "auto"
    # "closed" and "maximal" take no confidence and no length, and give a tree in which a row
    # with a count of 0 is only on the way to an itemset.
    kind: str = "all"
    # Raise the count to the highest that this many itemsets reach.
    top: int | None = None

    def as_far_as_engines_go(self) -> Self:
        """The task without any selection that its engine cannot make. The client does that."""
        is_native = self.engine == "native"
        is_plain = self.min_confidence is None and self.max_length is None
        if (
            self.kind in ("closed", "maximal")
            and is_native
            and is_plain
            and self.algorithm == "auto"
        ):
            # A lower count can give fewer maximal itemsets, so no count can be searched for.
            return self if self.kind == "closed" else replace(self, top=None)
        return replace(self, kind="all", top=self.top if is_native and self.kind == "all" else None)


@dataclass(frozen=True, eq=False)
class Patterns:
    """A miner's findings: the prefix tree of the itemsets, and the rules over its rows."""

    itemsets: Triples
    rules: Triples


def single_items(counts: Ints) -> Triples:
    """The tree of the single items: the root, then item i alone in row i + 1."""
    tree = np.full((len(counts) + 1, 3), ROOT, dtype=np.int32)
    tree[1:, ITEM], tree[1:, COUNT] = np.arange(len(counts)), counts
    return tree
