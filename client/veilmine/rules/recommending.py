"""`recommend`: what to offer with a cart."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from veilmine.io.names import did_you_mean, name_key, quoted
from veilmine.io.values import plain_text
from veilmine.rules.reading import each_rule, is_large
from veilmine.rules.result import BaseMiningResult
from veilmine.rules.rule import Rule, only_rules
from veilmine.rules.tables import RuleTable
from veilmine.thresholds import parse_count
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike
from veilmine_common.patterns import ANTECEDENT, WHOLE

# Standard deviations in a two-sided 95% interval.
_Z = 1.96


@dataclass(frozen=True)
class Recommendation:
    """An item to offer, and why."""

    item: str
    # The surest of the rules that lead from the cart to it.
    rule: Rule


class Recommendations(list[Recommendation]):
    """A list of offers, the best first, with notes."""

    # On the cart's names that the rules do not know.
    notes: tuple[str, ...] = ()


class _InCart(dict[str, bool]):
    """A cache of whether each name is in the cart. Its keys are all the names that rules had."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._keys = set(keys)

    def __missing__(self, name: str) -> bool:
        return self.setdefault(name, name_key(name) in self._keys)


def recommend(
    rules: BaseMiningResult | PathLike | Iterable[Rule], cart: str | Iterable[str], *, top: int = 5
) -> Recommendations:
    """The items that this cart makes likelier than usual, each once and none from the cart.

    They are ordered by the confidence that their rule has at least, so that 90 of 100 baskets
    beats 3 of 3. `rules` is a mining result, a RULES file or some rules.
    """
    limit = parse_count(top, "`top=`")
    if not isinstance(cart, Iterable):
        raise InputError(f"The cart is {cart!r}. Give it as a list of names.")
    names = map(plain_text, [cart] if isinstance(cart, str) else cart)
    name_of_key = {name_key(name): name for name in names}
    name_of_key.pop("", None)
    if not name_of_key:
        raise InputError("The cart is empty. Name at least one item.")
    in_cart = _InCart(name_of_key)
    best: dict[str, Rule] = {}
    for rule in _applying(rules, in_cart):
        if rule.count * rule.baskets > rule.antecedent_count * rule.consequent_count:
            for item in rule.consequents:
                best[item] = min(best.get(item, rule), rule, key=_rank)
    items = sorted(best, key=lambda item: (_rank(best[item]), name_key(item)))
    found = Recommendations(Recommendation(item, best[item]) for item in items[:limit])
    known = {name_key(name) for name, is_there in in_cart.items() if is_there}
    found.notes = tuple(
        f"No rule has {quoted(name)}.{_hint(name, list(in_cart))}"
        for key, name in name_of_key.items()
        if key not in known
    )
    return found


def _hint(name: str, known: list[str]) -> str:
    if name_key(name.partition(",")[0]) in map(name_key, known):
        return " If that is several items, give each by itself, with no comma."
    return did_you_mean(name, known)


def _applying(
    rules: BaseMiningResult | PathLike | Iterable[Rule], in_cart: _InCart
) -> Iterator[Rule]:
    """The rules with all of their left side in the cart, and none of their right."""
    if isinstance(rules, BaseMiningResult):
        rules = rules.rules
    if isinstance(rules, str | os.PathLike):
        rules = _of_file(Path(rules), in_cart)
    if isinstance(rules, RuleTable):
        itemsets, parts = rules.itemsets, rules.parts
        held = itemsets.holding(np.array([in_cart[name] for name in itemsets.names], np.bool_))
        on_left = itemsets.members.lengths()[parts[:, ANTECEDENT]]
        yield from rules.at(
            (held[parts[:, ANTECEDENT]] == on_left) & (held[parts[:, WHOLE]] == on_left)
        )
        return
    is_in_cart = in_cart.__getitem__
    for rule in only_rules(rules):
        on_right = sum(map(is_in_cart, rule.consequents))
        if sum(map(is_in_cart, rule.antecedents)) == len(rule.antecedents) and not on_right:
            yield rule


def _of_file(path: Path, in_cart: _InCart) -> Iterable[Rule]:
    """The file's rules that apply, and perhaps others."""
    if is_large(path):
        from veilmine.rules.sifting import for_cart

        if (rules := for_cart(path, in_cart.__getitem__)) is not None:
            return rules
    return each_rule(path)


def _rank(rule: Rule) -> tuple[float, int, str]:
    """A sort key: the lower end of Wilson's interval for the confidence, then length, then name."""
    hits, tries = rule.count, rule.antecedent_count
    spread = _Z * math.sqrt(hits * (tries - hits) / tries + _Z**2 / 4)
    least = (hits + _Z**2 / 2 - spread) / (tries + _Z**2)
    return -least, len(rule.antecedents) + len(rule.consequents), str(rule)
