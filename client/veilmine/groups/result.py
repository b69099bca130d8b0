"""The result of a group's run, and the strong pairings that the member's own shop is missing."""

import math
from dataclasses import dataclass

import numpy as np

from veilmine.phrasing import counted, rough_percent
from veilmine.rules.evidence import Contingency, log_p_value
from veilmine.rules.filters import ALPHA
from veilmine.rules.findings import GRADES, grades
from veilmine.rules.result import BaseMiningResult
from veilmine.rules.rule import Rule
from veilmine.rules.tables import by_length
from veilmine.thresholds import parse_count
from veilmine_common.patterns import ANTECEDENT, WHOLE
from veilmine_common.ragged import Ints

_RULES_COMPARED = 5000


@dataclass(frozen=True)
class MissedPairing:
    """A strong rule of the group that holds far less often in this shop than in the others."""

    rule: Rule
    # This shop's baskets with the left side, and with both sides.
    own_antecedent_count: int
    own_count: int
    # The products of the right side that this shop does not sell.
    not_sold: tuple[str, ...]

    @property
    def own_confidence(self) -> float:
        return self.own_count / self.own_antecedent_count

    @property
    def others_confidence(self) -> float:
        rule = self.rule
        return (rule.count - self.own_count) / (rule.antecedent_count - self.own_antecedent_count)

    @property
    def shortfall(self) -> float:
        """The baskets that this shop would gain at the others' confidence."""
        return self.own_antecedent_count * self.others_confidence - self.own_count

    def __str__(self) -> str:
        left, right = " + ".join(self.rule.antecedents), " + ".join(self.rule.consequents)
        here = (
            f"You do not sell {' or '.join(self.not_sold)}, and have "
            f"{counted(self.own_antecedent_count, 'such basket')}"
            if self.not_sold
            else f"In yours it is {rough_percent(self.own_confidence)}, "
            f"{self.own_count:,} of {self.own_antecedent_count:,}"
        )
        elsewhere = rough_percent(self.others_confidence)
        return (
            f"In the other shops, {elsewhere} of the baskets with {left} also have {right}. {here}."
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class BaseGroupResult(BaseMiningResult):
    """The itemsets and rules of all the members' sales. Its `sales` are this member's own."""

    members: tuple[str, ...]
    # Of the roster. Every member must see the same.
    fingerprint: str
    # This shop's products that fewer than three members sell, the best seller first.
    left_out: tuple[str, ...]

    def missed(self, limit: int = 10) -> list[MissedPairing]:
        """The strong rules that hold here at most half as often as elsewhere, and not by chance.

        They are worked out on this machine, and go by the baskets that they would gain.
        """
        limit = parse_count(limit, "limit")
        rules = self.strongest(_RULES_COMPARED, varied=False)
        if len(rules):
            rules = rules.at(grades(rules, self.mined) == GRADES.index("strong"))
        if not len(rules):
            return []
        both, left, _ = rules.counts()
        own_both, own_left = (
            self._own_counts(rules.parts[:, part]) for part in (WHOLE, ANTECEDENT)
        )
        # Among the baskets with the left side: those of the others, and those with the right side.
        tables = Contingency(both - own_both, left - own_left, both, left)
        expected = own_left * tables.both / np.maximum(tables.one, 1)
        is_proven = log_p_value(tables) < math.log(ALPHA / len(rules))
        found = np.flatnonzero(is_proven & (2 * own_both <= expected))
        found = found[np.argsort((own_both - expected)[found], kind="stable")]
        # Of the rules about one set of products, the first says it all.
        found = found[np.sort(np.unique(rules.parts[found, WHOLE], return_index=True)[1])][:limit]
        counts = dict(zip(self.sales.items, self.sales.item_counts().tolist(), strict=True))
        return [
            MissedPairing(
                rule,
                int(own_left[at]),
                int(own_both[at]),
                tuple(name for name in rule.consequents if not counts[name]),
            )
            for at, rule in zip(found, rules.at(found), strict=True)
        ]

    def advice(self) -> str:
        """What to try if nothing was found. This shop's own sales say little about that."""
        if not super().advice():
            return ""
        if self.filters and (self.mined or self.min_confidence is None):
            return "The filters left nothing. Loosen them, or agree on lower thresholds."
        return "Agree on a lower `min_support=` or `min_confidence=`, and all mine again."

    def _own_counts(self, itemsets: Ints) -> Ints:
        from veilmine.rules.counting import count_itemsets

        counts, sales = np.empty(len(itemsets), dtype=np.int64), self.sales
        for places, items in by_length(self.mined.itemsets.members, itemsets):
            counts[places] = count_itemsets(sales.contents, len(sales.items), items)
        return counts
