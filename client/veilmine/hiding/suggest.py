"""Picking sensitive items from mined rules (Soma and Uma Rani's method).

Take the confident rules with one item on the left. The items on their right are sensitive.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from veilmine.hiding.secret import SensitiveRule
from veilmine.phrasing import counted, percent
from veilmine.reading.names import name_key, tidy
from veilmine.rules.reader import each_rule, is_large
from veilmine.rules.result import MiningResult
from veilmine.rules.rule import SECRETS_HEADING, Rule, only_rules
from veilmine.thresholds import Share, parse_confidence
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike, check_output, staged


@dataclass(frozen=True)
class Suggestion:
    # Each sensitive item, with the rules that predict it, the most confident first.
    rules_by_item: dict[str, list[Rule]]
    min_confidence: Fraction
    # The rules with one item on each side that fall short of it, the most confident first.
    weaker_rules: list[Rule] = field(repr=False)
    inputs: tuple[Path, ...] = field(default=(), repr=False)

    @property
    def items(self) -> list[str]:
        return list(self.rules_by_item)

    @property
    def secrets(self) -> list[SensitiveRule]:
        return [
            SensitiveRule(rule.antecedents, rule.consequents)
            for rules in self.rules_by_item.values()
            for rule in rules
        ]

    def to_text(self) -> str:
        lines = [
            SECRETS_HEADING,
            f"# Suggested from rules with at least {percent(self.min_confidence)} confidence.",
            "# Delete what need not be hidden, and add what should be. Each line is one of:",
            "#   a, b        an itemset",
            "#   a, b => c   a rule",
            "#   item: a     every rule that involves a",
        ]
        for item, rules in self.rules_by_item.items():
            lines += ["", f"# Sensitive item: {tidy(item)}"]
            for rule in rules:
                evidence = f"{rule.count:,} of {counted(rule.antecedent_count, 'basket')}"
                lines += [f"#   {evidence}, {rule.confidence:.1%}", tidy(str(rule))]
        return "\n".join(lines) + "\n"

    def save(self, path: PathLike) -> None:
        """Write an editable SECRETS file that only its owner can read."""
        check_output(Path(path), self.inputs)
        with staged(Path(path), private=True) as draft:
            draft.write_text(self.to_text(), encoding="utf-8")


def suggest(
    rules: MiningResult | PathLike | Iterable[Rule], *, min_confidence: Share = "75%"
) -> Suggestion:
    """Suggest what to hide, from a mining result, a RULES file or some rules."""
    threshold = parse_confidence(min_confidence)
    inputs: tuple[Path, ...] = ()
    if isinstance(rules, MiningResult):
        if rules.sales.is_grouped:
            raise InputError("Hiding works on items. Mine again without the categories.")
        if rules.min_confidence is None or rules.min_confidence > threshold:
            raise InputError(
                f"The result lacks rules that reach {percent(threshold)}. "
                "Mine again at that confidence, or suggest at a higher one."
            )
        inputs, rules = rules.inputs, rules.rules.between_single_items()
    elif isinstance(rules, str | os.PathLike):
        inputs, rules = (Path(rules).absolute(),), _of_file(Path(rules))
    else:
        rules = only_rules(rules)

    # a => b, c adds nothing: a => b and a => c are at least as confident, and hiding one hides it.
    pairs = [rule for rule in rules if len(rule.antecedents) == len(rule.consequents) == 1]
    pairs.sort(key=lambda rule: (-_confidence(rule), -rule.count, name_key(rule.antecedents[0])))
    by_item = defaultdict(list)
    for rule in pairs:
        if _confidence(rule) >= threshold:
            by_item[rule.consequents[0]].append(rule)
    ordered = {item: by_item[item] for item in sorted(by_item, key=name_key)}
    return Suggestion(
        ordered, threshold, [rule for rule in pairs if _confidence(rule) < threshold], inputs
    )


def _of_file(path: Path) -> Iterable[Rule]:
    """The rules between single items, and perhaps others."""
    if is_large(path):
        from veilmine.rules.sifting import between_single_items

        if (rules := between_single_items(path)) is not None:
            return rules
    return each_rule(path)


def _confidence(rule: Rule) -> Fraction:
    return Fraction(rule.count, rule.antecedent_count)
