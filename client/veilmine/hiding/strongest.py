"""The secrets for `hide --top`: the pairings that `mine` would show first."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from veilmine.hiding.findings import Findings
from veilmine.hiding.sales import Sales
from veilmine.hiding.secret import SensitiveRule
from veilmine.hiding.targets import Targets, Thresholds
from veilmine.io.names import name_key
from veilmine.outsourcing.ordering import lengths_of, order_itemsets, order_rules
from veilmine.rules import evidence
from veilmine.rules.provenance import require_items
from veilmine.rules.reader import each_rule, read_provenance
from veilmine.rules.rule import Rule
from veilmine.sales.baskets import Baskets
from veilmine.thresholds import Support, parse_confidence
from veilmine_common.errors import InputError
from veilmine_common.progress import OnProgress


def strongest_pairings(
    baskets: Baskets, count: int, thresholds: Thresholds, among: Path | None, report: OnProgress
) -> list[SensitiveRule]:
    """At most `count`, each about other items. `among` is a RULES file from these same sales."""
    listed = None
    if among:
        require_items(read_provenance(among), among)
        listed = list(each_rule(among))
        thresholds = _lowest_among(listed, among)
    sales = Sales(baskets.contents, len(baskets.items))
    findings = Findings.of(sales, Targets({}, {}, thresholds, baskets.items), report)
    tree, labels = findings.mined
    itemsets, position_of_row = order_itemsets(tree, lengths_of(tree), labels, baskets.items)
    rules = order_rules(itemsets, position_of_row[findings.rules], len(baskets))
    if listed:
        wanted = set(map(_identity, listed))
        rules = rules.at(np.array([_identity(rule) in wanted for rule in rules], dtype=np.bool_))
        if len(rules) < len(wanted):
            raise InputError(
                f"{among} has rules that these sales do not. Give the same sales and reading "
                "options as for `mine`, or leave out --among."
            )
    if not len(rules):
        raise InputError(
            "These sales have no rule to rank at those thresholds. Lower them, or name the secrets."
        )
    first_about_items: dict[frozenset[str], SensitiveRule] = {}
    for rule in rules.at(evidence.strongest(rules, count, varied=True)):
        secret = SensitiveRule(rule.antecedents, rule.consequents)
        first_about_items.setdefault(frozenset(rule.antecedents + rule.consequents), secret)
    return list(first_about_items.values())


def _lowest_among(rules: list[Rule], path: Path) -> Thresholds:
    if not rules:
        raise InputError(f"{path} holds no rule. Mine at lower thresholds, or leave out --among.")
    weakest = min(rules, key=lambda rule: rule.confidence)
    return Thresholds(
        Support(count=min(rule.count for rule in rules)),
        parse_confidence(f"{weakest.count}/{weakest.antecedent_count}"),
        max_length=max(len(rule.antecedents + rule.consequents) for rule in rules),
    )


def _identity(rule: Rule) -> tuple[frozenset[str], frozenset[str], int]:
    return _keys(rule.antecedents), _keys(rule.consequents), rule.count


def _keys(names: Iterable[str]) -> frozenset[str]:
    return frozenset(map(name_key, names))
