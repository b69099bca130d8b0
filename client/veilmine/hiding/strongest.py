"""Choosing the secrets of `hide --top`: the pairings that `mine` would show first."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from veilmine.hiding.editable_sales import EditableSales
from veilmine.hiding.mined_patterns import MinedPatterns
from veilmine.hiding.secret import (
    SensitiveRule,
)
from veilmine.hiding.targets import Targets, Thresholds
from veilmine.io.names import name_key
from veilmine.rules import evidence
from veilmine.rules.ordering import lengths_of, order_itemsets, order_rules
from veilmine.rules.provenance import require_items
from veilmine.rules.ranking import between_products
from veilmine.rules.reading import each_rule, read_provenance
from veilmine.rules.rule import Rule
from veilmine.sales.baskets import Baskets
from veilmine.thresholds import Support, parse_confidence
from veilmine_common.errors import InputError
from veilmine_common.progress import OnProgress


def strongest_pairings(
    baskets: Baskets,
    count: int,
    thresholds: Thresholds,
    among: Path | None,
    on_progress: OnProgress,
) -> tuple[list[SensitiveRule], list[str]]:
    """The first `count` rules that `mine` would show, each about other items; and the non-products.

    `among` is a RULES file from these same sales, to which the choice is then limited.
    """
    listed = None
    if among:
        require_items(read_provenance(among), among)
        listed = list(each_rule(among))
        thresholds = _lowest_among(listed, among)
    sales = EditableSales(baskets.contents, len(baskets.items))
    mined = MinedPatterns.of(sales, Targets({}, {}, thresholds, baskets.items), on_progress)
    tree, labels = mined.itemsets
    itemsets, position_of_row = order_itemsets(tree, lengths_of(tree), labels, baskets.items)
    rules = order_rules(itemsets, position_of_row[mined.rules], len(baskets))
    if listed:
        wanted = set(map(_identity, listed))
        rules = rules.at(np.array([_identity(rule) in wanted for rule in rules], dtype=np.bool_))
        if len(rules) < len(wanted):
            raise InputError(
                f"{among} has rules that these sales do not. Give the same sales and reading "
                "options as for `mine`, or leave out `among=`."
            )
    is_ranked, kept_out = between_products(rules, baskets.non_products)
    if not len(rules := rules.at(is_ranked)):
        fault = "These sales have no rule to rank at those thresholds."
        notes = baskets.non_products.notes(kept_out, "the strongest pairings")
        raise InputError(" ".join((fault, *notes, "Lower them, or name the secrets.")))
    first_about_items: dict[frozenset[str], SensitiveRule] = {}
    for rule in rules.at(evidence.strongest(rules, count, varied=True)):
        secret = SensitiveRule(rule.antecedents, rule.consequents)
        first_about_items.setdefault(frozenset(rule.antecedents + rule.consequents), secret)
    return list(first_about_items.values()), kept_out


def _lowest_among(rules: list[Rule], path: Path) -> Thresholds:
    """The strictest thresholds at which all of these rules are found."""
    if not rules:
        raise InputError(f"{path} holds no rule. Mine at lower thresholds, or leave out `among=`.")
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
