"""Rules in plain words, with how far to trust each."""

from dataclasses import dataclass

import numpy as np

from veilmine.phrasing import counted, rough_percent
from veilmine.rules import filters
from veilmine.rules.evidence import BOTH_SIDES, log_p_values
from veilmine.rules.rule import Rule
from veilmine.rules.tables import RuleTable
from veilmine_common.ragged import Ints

GRADES = ("weak", "suggestive", "strong")
_LABELS = {
    "weak": "Could be chance",
    "suggestive": "Suggestive, not proven",
    "strong": "Strong evidence",
}


@dataclass(frozen=True)
class Finding:
    """A rule with the grade of its evidence, as sentences for the owner."""

    rule: Rule
    # One of "strong", "suggestive" and "weak".
    evidence: str

    @property
    def sentence(self) -> str:
        """The rule's counts, as in "301 of the 412 baskets with Pesto also have Pasta"."""
        return "".join(self.sentence_parts)

    @property
    def sentence_parts(self) -> tuple[str, ...]:
        """`sentence` in pieces, of which the second and the fourth are names."""
        rule = self.rule
        left, right = " + ".join(rule.antecedents), " + ".join(rule.consequents)
        holders = counted(rule.antecedent_count, "basket")
        verb = "has" if rule.count == 1 else "have"
        return f"{rule.count:,} of the {holders} with ", left, f" also {verb} ", right, "."

    @property
    def comparison(self) -> str:
        """A sentence with the confidence and the lift."""
        rule = self.rule
        usual = rough_percent(rule.consequent_count / rule.baskets)
        share = rough_percent(rule.confidence)
        return f"That is {share}, or {rule.lift:,.1f} times the usual {usual}."

    @property
    def label(self) -> str:
        # The rest of a long rule may be beyond doubt.
        if self.evidence == "weak" and len(self.rule.antecedents + self.rule.consequents) > 2:
            return "Part of it could be chance"
        return _LABELS[self.evidence]

    @property
    def verdict(self) -> str:
        """The grade's label, and any revenue."""
        revenue = self.rule.revenue
        return f"{self.label}." + ("" if revenue is None else f" Revenue {revenue:,.2f}.")

    def __str__(self) -> str:
        return f"{self.sentence} {self.comparison} {self.verdict}"


def grades(rules: RuleTable, mined: RuleTable) -> Ints:
    """Each rule's position in GRADES: by the strictest correction that it survives."""
    p_values = log_p_values(rules, BOTH_SIDES)
    is_strong, is_suggestive = (
        filters.passes(p_values, rules, mined, filters.ALPHA, correction)
        for correction in ("search", "bonferroni")
    )
    return np.where(is_strong, 2, is_suggestive.astype(int))


def findings_of(rules: RuleTable, mined: RuleTable) -> list[Finding]:
    return list(map(Finding, rules, (GRADES[grade] for grade in grades(rules, mined))))
