"""Rules in plain words, with how far to trust each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from veilmine.io.column import Column
from veilmine.phrasing import counted, rough_percent
from veilmine.rules import filters
from veilmine.rules.evidence import BOTH_SIDES, log_p_values
from veilmine.rules.frames import ResultColumns
from veilmine.rules.ranking import opportunity
from veilmine.rules.rule import Rule
from veilmine.rules.tables import RuleTable
from veilmine_common.ragged import Floats, Ints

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
    # If the rules are sorted by it.
    opportunity: float | None = None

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
        """The grade's label, and any revenue or opportunity."""
        rule = self.rule
        if self.opportunity is not None:
            others = counted(rule.antecedent_count - rule.count, "basket")
            return f"{self.label}. Opportunity {self.opportunity:,.2f}, in the other {others}."
        return f"{self.label}." + ("" if rule.revenue is None else f" Revenue {rule.revenue:,.2f}.")

    def as_dict(self) -> dict[str, Any]:
        """The rule's plain data, with the grade and the sentences."""
        names = ("evidence", "opportunity", "sentence", "comparison", "label", "verdict")
        return self.rule.as_dict() | {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        return f"{self.sentence} {self.comparison} {self.verdict}"


def grades(rules: RuleTable, mined: RuleTable) -> Ints:
    """Each rule's position in GRADES: by the strictest correction that it survives."""
    return _grades(log_p_values(rules, BOTH_SIDES), rules, mined)


def evidence_columns(mined: RuleTable, rules: RuleTable) -> ResultColumns:
    """A frame's columns of any opportunity, the grade, and the p-value before any correction."""
    logs, worth = log_p_values(rules, BOTH_SIDES), opportunity(rules)
    columns: ResultColumns = {} if worth is None else {"opportunity": worth}
    columns["evidence"] = Column(_grades(logs, rules, mined), list(GRADES))
    columns["p_value"] = np.exp(logs)
    return columns


def _grades(p_values: Floats, rules: RuleTable, mined: RuleTable) -> Ints:
    is_strong, is_suggestive = (
        filters.passes(p_values, rules, mined, filters.ALPHA, correction)
        for correction in ("search", "bonferroni")
    )
    return np.where(is_strong, 2, is_suggestive.astype(int))


def findings_of(
    rules: RuleTable, mined: RuleTable, with_opportunity: bool = False
) -> list[Finding]:
    worth = opportunity(rules) if with_opportunity else None
    amounts = [None] * len(rules) if worth is None else worth.tolist()
    return list(map(Finding, rules, (GRADES[grade] for grade in grades(rules, mined)), amounts))
