"""A rule's measures, from its four counts. The names and conventions are mlxtend's."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from veilmine_common.ragged import Floats


def measure(
    count: ArrayLike, antecedent_count: ArrayLike, consequent_count: ArrayLike, baskets: int
) -> dict[str, Floats]:
    """Each value is one division of exact integers, so no rounding error builds up."""
    both, left, right = (
        np.asarray(counts, dtype=np.int64) for counts in (count, antecedent_count, consequent_count)
    )
    excess = both * baskets - left * right
    return {
        "antecedent support": left / baskets,
        "consequent support": right / baskets,
        "support": both / baskets,
        "confidence": both / left,
        "lift": both * baskets / (left * right),
        # The share of baskets with no missing value, and a basket never has one.
        "representativity": np.ones(both.shape),
        "leverage": excess / baskets**2,
        "conviction": _ratio(left * (baskets - right), baskets * (left - both), np.inf),
        "zhangs_metric": _ratio(
            excess, np.maximum(both * (baskets - left), left * (right - both)), 0
        ),
        "jaccard": both / (left + right - both),
        "certainty": _ratio(excess, left * (baskets - right), 0),
        "kulczynski": both * (left + right) / (2 * left * right),
    }


def _ratio(above: NDArray[np.int64], below: NDArray[np.int64], if_undefined: float) -> Floats:
    ratio = np.full(np.shape(above), float(if_undefined))
    np.divide(above, below, out=ratio, where=below != 0)
    return ratio
