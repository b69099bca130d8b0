"""Keeping some of the rules. It happens here, so a provider learns nothing of what was sought."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from veilmine.io.names import Names, did_you_mean, name_key, quoted
from veilmine.io.values import plain_text
from veilmine.rules.evidence import LEFT, log_p_values
from veilmine.rules.families import across_families
from veilmine.rules.tables import ItemsetTable, RuleTable, by_length
from veilmine.thresholds import Share, parse_alpha, parse_count, parse_lift
from veilmine_common.errors import InputError
from veilmine_common.patterns import ANTECEDENT, CONSEQUENT, WHOLE
from veilmine_common.protocol.limits import LONGEST_ITEMSET
from veilmine_common.ragged import Floats, Mask

ALPHA = 0.05
CORRECTIONS = ("search", "bonferroni", "holm", "fdr", "none")
# A p-value that is exactly on its level must not be lost to the rounding of logarithms.
_ROUNDING = 1e-9

_PART_OF_FIELD = {"item": WHOLE, "left": ANTECEDENT, "right": CONSEQUENT, "without": WHOLE}


@dataclass(frozen=True, kw_only=True)
class RuleFilter:
    """Conditions that a rule must all meet. Of several names in one, any will do."""

    # On either side, on the left, on the right, and on neither.
    item: Names = ()
    left: Names = ()
    right: Names = ()
    without: Names = ()
    min_lift: Share | None = None
    # Of both sides together.
    min_length: int | None = None
    max_length: int | None = None
    non_redundant: bool = False
    # Giving `alpha` or `correction` also asks for the test.
    significant: bool = False
    alpha: Share | None = None
    correction: str | None = None
    # No item on the left is of the family of one on the right.
    across_families: bool = False

    def __post_init__(self) -> None:
        for field in _PART_OF_FIELD:
            names = getattr(self, field)
            is_one = isinstance(names, str) or not isinstance(names, Iterable)
            object.__setattr__(self, field, tuple(map(plain_text, [names] if is_one else names)))
        for field, parse in (("min_lift", parse_lift), ("alpha", parse_alpha)):
            if getattr(self, field) is not None:
                object.__setattr__(self, field, parse(getattr(self, field)))
        for field in ("min_length", "max_length"):
            if (length := getattr(self, field)) is not None:
                parse_count(length, f"`{field}=`")
        if self.correction not in (None, *CORRECTIONS):
            choices = ", ".join(CORRECTIONS)
            raise InputError(f"{self.correction!r} is not a correction. Use one of: {choices}.")
        if self.alpha is not None or self.correction:
            object.__setattr__(self, "significant", True)

    def __bool__(self) -> bool:
        return self != RuleFilter()

    @property
    def sought(self) -> tuple[str, ...]:
        """The items that were asked after, which are ranked even if they are no products."""
        return (*self.item, *self.left, *self.right)

    def marked(self, names: Sequence[str]) -> dict[str, Mask]:
        """The items that each condition names. A name that is no item is an error."""
        wanted = {field: getattr(self, field) for field in _PART_OF_FIELD if getattr(self, field)}
        item_of_key = {name_key(name): item for item, name in enumerate(names if wanted else ())}
        marks = {field: np.zeros(len(names), dtype=np.bool_) for field in wanted}
        for field, some in wanted.items():
            for name in some:
                if name_key(name) not in item_of_key:
                    hint = did_you_mean(name, names) or " Spell it as the sales file does."
                    raise InputError(f"`{field}=` {quoted(name)} matches no item.{hint}")
                marks[field][item_of_key[name_key(name)]] = True
        return marks

    def check_for_itemsets(self) -> None:
        """Refuse the conditions that only a rule can meet."""
        about_sides = self.left or self.right or self.min_lift is not None
        if about_sides or self.across_families or self.non_redundant or self.significant:
            raise InputError(
                "No rules were asked for, so only `item=`, `without=` and `min_length=` can filter."
            )

    def among_itemsets(self, itemsets: ItemsetTable) -> ItemsetTable:
        """The itemsets that remain."""
        self.check_for_itemsets()
        lengths = itemsets.members.lengths()
        kept = (lengths >= (self.min_length or 1)) & (lengths <= (self.max_length or np.inf))
        for field, marks in self.marked(itemsets.names).items():
            kept &= (itemsets.holding(marks) > 0) != (field == "without")
        return itemsets.where(kept)

    def apply(
        self, rules: RuleTable, mined: RuleTable, families: Sequence[str | None] | None = None
    ) -> tuple[RuleTable, list[tuple[str, int]]]:
        """The rules that remain, and for each condition the number that it left out.

        `families` has each item's, if the sales say.
        """
        left_out = []

        def keep(kept: Mask, why: str) -> RuleTable:
            left_out.append((why, len(kept) - int(kept.sum())))
            return rules.at(kept)

        for field, marks in self.marked(rules.itemsets.names).items():
            has_one = with_any(rules, field, marks)
            names = " or ".join(map(quoted, getattr(self, field)))
            rules = keep(has_one != (field == "without"), f"not passing `{field}=` {names}")
        if self.min_length:
            rules = keep(
                rules.lengths().astype(int) >= self.min_length, "not passing `min_length=`"
            )
        if self.max_length:
            rules = keep(
                rules.lengths().astype(int) <= self.max_length, "not passing `max_length=`"
            )
        if self.min_lift is not None:
            least = Fraction(self.min_lift)
            rules = keep(_reaches_lift(rules, least), f"with a lift under {float(least):g}")
        if self.across_families:
            how = "" if families else ", going by names"
            rules = keep(across_families(rules, families), f"within one family{how}")
        if self.non_redundant:
            rules = keep(~redundant(rules), "that a shorter rule beats")
        if self.significant:
            alpha, correction = float(self.alpha or ALPHA), self.correction or "search"
            kept = significant(rules, mined, alpha, correction)
            rules = keep(kept, "that chance could explain")
        return rules, left_out


def with_any(rules: RuleTable, field: str, marks: Mask) -> Mask:
    """The rules that have a marked item where this field of a filter looks."""
    return rules.itemsets.holding(marks)[rules.parts[:, _PART_OF_FIELD[field]]] > 0


def redundant(rules: RuleTable) -> Mask:
    """Which rules are beaten by a part of their left side, at least as confident.

    This is an improvement of zero or less (Bayardo, Agrawal and Gunopulos).
    """
    beaten = np.zeros(len(rules), dtype=np.bool_)
    for rows, items in by_length(rules.itemsets.members, rules.parts[:, ANTECEDENT]):
        length = items.shape[1]
        choices = (itertools.combinations(range(length), size) for size in range(1, length))
        # Dropping a single item settles most rules, so few meet all the larger choices.
        for dropped in itertools.chain.from_iterable(choices):
            index = rules.itemsets.subsets
            whole, left = rules.parts[rows, WHOLE], rules.parts[rows, ANTECEDENT]
            words = index.word_of_item[items[:, dropped]].sum(axis=1, dtype=np.uint64)
            is_beaten = (
                index.count(index.keys[whole] - words) * rules.itemsets.counts[left]
                >= index.count(index.keys[left] - words) * rules.itemsets.counts[whole]
            )
            beaten[rows[is_beaten]] = True
            rows, items = rows[~is_beaten], items[~is_beaten]
            if not len(rows):
                break
    return beaten


def significant(rules: RuleTable, mined: RuleTable, alpha: float, correction: str) -> Mask:
    """Which rules have every item on the left raise the odds of the right beyond chance.

    The correction counts all that was `mined`, so a filter never makes a rule pass.
    """
    return passes(log_p_values(rules, LEFT), rules, mined, alpha, correction)


def passes(
    p_values: Floats, rules: RuleTable, mined: RuleTable, alpha: float, correction: str
) -> Mask:
    """Which of these logs of p-values are under `alpha`, after the correction for many tests."""
    level: Floats | float = math.log(alpha)
    if correction == "search":
        level -= _log_search_sizes(mined)[rules.lengths()]
    elif correction == "bonferroni":
        level -= math.log(max(len(mined), 1))
    elif correction != "none":
        family = p_values if len(rules) == len(mined) else log_p_values(mined, LEFT)
        level = _stepwise_level(np.sort(family), alpha, correction)
    return p_values <= level + _ROUNDING


def _log_search_sizes(mined: RuleTable) -> Floats:
    """By length, how many rules the frequent items could form (Webb's layered critical values).

    Half of alpha goes to the pairs, a quarter to the triples and so on, so all add up to alpha.
    """
    items = int(np.count_nonzero(mined.itemsets.members.lengths() == 1))
    return np.array(
        [
            math.log(max(math.comb(items, length) * (2**length - 2) * 2**length // 2, 1))
            for length in range(LONGEST_ITEMSET + 1)
        ]
    )


def _stepwise_level(rising: Floats, alpha: float, correction: str) -> float:
    """The greatest chance that Holm's procedure, or Benjamini and Hochberg's, accepts."""
    ranks = np.arange(1, len(rising) + 1)
    if correction == "holm":
        accepted = np.logical_and.accumulate(rising <= np.log(alpha / ranks[::-1]) + _ROUNDING)
    else:
        accepted = rising <= np.log(alpha * ranks / len(ranks)) + _ROUNDING
    return float(rising[accepted].max(initial=-np.inf))


def _reaches_lift(rules: RuleTable, least: Fraction) -> Mask:
    both, left, right = rules.counts()
    above, below = both * rules.baskets, left * right
    lifts = above / below
    reaches: Mask = lifts >= float(least)
    # Near the threshold, Python's integers decide: the products would overflow numpy's.
    close = np.flatnonzero(np.isclose(lifts, float(least), rtol=1e-12, atol=0))
    exact = above[close].astype(object) * least.denominator
    reaches[close] = exact >= below[close].astype(object) * least.numerator
    return reaches
