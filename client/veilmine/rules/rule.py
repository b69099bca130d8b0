"""One itemset and one rule, by name, and a rule's measures."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from veilmine.io.names import join_names
from veilmine_common.errors import InputError
from veilmine_common.ragged import Floats

# The first line of a SECRETS file, in which a rule stands as `str` writes it.
SECRETS_HEADING = "# Veilmine secrets, format 1"


@dataclass(frozen=True, slots=True)
class Itemset:
    """Some items, and the number of baskets that hold them all."""

    items: tuple[str, ...]
    count: int

    def __str__(self) -> str:
        return join_names(self.items)


@dataclass(frozen=True, slots=True)
class Rule:
    """An association rule, with the four counts from which all its measures follow.

    Of `baskets` in all, `antecedent_count` hold the left side and `count` hold both sides.
    """

    antecedents: tuple[str, ...]
    consequents: tuple[str, ...]
    count: int
    antecedent_count: int
    consequent_count: int
    baskets: int
    # What its items took in the `count` baskets, if the sales have prices.
    revenue: float | None = field(default=None, compare=False)

    @property
    def support(self) -> float:
        return self.count / self.baskets

    @property
    def confidence(self) -> float:
        return self.count / self.antecedent_count

    @property
    def lift(self) -> float:
        return self.measures["lift"]

    @property
    def measures(self) -> dict[str, float]:
        """All of mlxtend's measures, under its names."""
        values = measure(self.count, self.antecedent_count, self.consequent_count, self.baskets)
        return {name: float(value) for name, value in values.items()}

    def __str__(self) -> str:
        return f"{join_names(self.antecedents)} => {join_names(self.consequents)}"


def measure(
    count: ArrayLike, antecedent_count: ArrayLike, consequent_count: ArrayLike, baskets: int
) -> dict[str, Floats]:
    """The measures of some rules, with mlxtend's names and conventions.

    Each value is one division of exact integers, so no rounding error builds up.
    """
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


def only_rules(given: object) -> Iterator[Rule]:
    """The rules that a caller gave. Anything else among them is an error."""
    for rule in given if isinstance(given, Iterable) else [None]:
        if not isinstance(rule, Rule):
            raise InputError("The rules must be a mining result, a RULES file or a list of rules.")
        yield rule


def _ratio(above: NDArray[np.int64], below: NDArray[np.int64], if_undefined: float) -> Floats:
    ratio = np.full(np.shape(above), float(if_undefined))
    np.divide(above, below, out=ratio, where=below != 0)
    return ratio
