"""What is asked of a miner, and what it finds. Results stay in arrays."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

# Itemsets are the rows of a prefix tree: each is its parent row plus one item.
PARENT, ITEM, COUNT = 0, 1, 2
# Row 0 is the empty set.
ROOT = 0
# A rule is three row numbers in that tree.
WHOLE, ANTECEDENT, CONSEQUENT = 0, 1, 2

Table = NDArray[np.int32]


@dataclass(frozen=True)
class Task:
    """Both thresholds are inclusive. Without a confidence there are no rules."""

    min_count: int
    min_confidence: Fraction | None = None
    max_length: int | None = None
    engine: str = "native"
    algorithm: str = "auto"


@dataclass(frozen=True, eq=False)
class Patterns:
    itemsets: Table
    rules: Table
