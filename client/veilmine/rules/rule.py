"""One itemset and one rule, by name, and a rule's measures."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from veilmine.io.names import join_names
from veilmine_common.errors import InputError
from veilmine_common.ragged import Floats, Ints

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
        """NaN if no basket has the left side, as after a recount."""
        return self.count / self.antecedent_count if self.antecedent_count else math.nan

    @property
    def lift(self) -> float:
        return self.measures["lift"]

    @property
    def measures(self) -> dict[str, float]:
        """All of mlxtend's measures, under its names."""
        values = measure(self.count, self.antecedent_count, self.consequent_count, self.baskets)
        return {name: float(value) for name, value in values.items()}

    def as_dict(self) -> dict[str, Any]:
        """Plain data, as for JSON. A measure that is undefined is None."""
        counts = ("count", "antecedent_count", "consequent_count", "baskets", "revenue")
        measures = {name: getattr(self, name) for name in ("support", "confidence", "lift")}
        return {
            "antecedents": list(self.antecedents),
            "consequents": list(self.consequents),
            **{name: getattr(self, name) for name in counts},
            **{name: None if math.isnan(each) else each for name, each in measures.items()},
        }

    def __str__(self) -> str:
        return f"{join_names(self.antecedents)} => {join_names(self.consequents)}"


def measure(
    count: ArrayLike, antecedent_count: ArrayLike, consequent_count: ArrayLike, baskets: ArrayLike
) -> dict[str, Floats]:
    """The measures of some rules, with mlxtend's names and conventions.

    Each value is one division of exact integers, so no rounding error builds up. One is NaN if
    it needs a side that no basket has.
    """
    both, left, right, baskets = (
        np.asarray(counts, dtype=np.int64)
        for counts in (count, antecedent_count, consequent_count, baskets)
    )
    excess = both * baskets - left * right

    def if_seen(value: float) -> Floats:
        return np.where(left > 0, value, np.nan)

    return {
        "antecedent support": left / baskets,
        "consequent support": right / baskets,
        "support": both / baskets,
        "confidence": ratio(both, left),
        "lift": ratio(both * baskets, left * right),
        # The share of baskets with no missing value, and a basket never has one.
        "representativity": np.ones(both.shape),
        "leverage": excess / baskets**2,
        "conviction": ratio(left * (baskets - right), baskets * (left - both), if_seen(np.inf)),
        "zhangs_metric": ratio(
            excess, np.maximum(both * (baskets - left), left * (right - both)), if_seen(0)
        ),
        "jaccard": ratio(both, left + right - both),
        "certainty": ratio(excess, left * (baskets - right), if_seen(0)),
        "kulczynski": ratio(both * (left + right), 2 * left * right),
    }


def only_rules(given: object) -> Iterator[Rule]:
    """The rules that a caller gave. Anything else among them is an error."""
    for rule in given if isinstance(given, Iterable) else [None]:
        if not isinstance(rule, Rule):
            raise InputError(
                "The rules must be a mining result, a RULES file, a frame or a list of rules."
            )
        yield rule


def ratio(above: Ints, below: Ints, if_undefined: Floats | float = math.nan) -> Floats:
    """The quotients, with `if_undefined` where `below` is 0."""
    quotients = np.full(np.shape(above), if_undefined, dtype=np.float64)
    np.divide(above, below, out=quotients, where=below != 0)
    return quotients
