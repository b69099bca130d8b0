"""`recommend`: what to offer with a cart."""

import difflib
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from veilmine.io.names import Names, did_you_mean, name_key, quoted
from veilmine.io.values import plain_text
from veilmine.notebook import as_html
from veilmine.phrasing import counted
from veilmine.rules.reading import each_rule, is_large
from veilmine.rules.result import BaseMiningResult
from veilmine.rules.rule import Rule
from veilmine.rules.sources import RulesSource, given_rules
from veilmine.rules.tables import RuleTable
from veilmine.sales.non_products import NonProducts
from veilmine.thresholds import parse_count
from veilmine_common.errors import InputError
from veilmine_common.patterns import ANTECEDENT, WHOLE

# Standard deviations in a two-sided 95% interval.
_Z = 1.96
# Names that are at least this alike may be one, as Sugar and Suger are.
_ALIKE = 0.8


@dataclass(frozen=True)
class Recommendation:
    """An item to offer, and why."""

    item: str
    # The surest of the rules that lead from the cart to it.
    rule: Rule


class Recommendations(list[Recommendation]):
    """A list of offers, the best first, with notes."""

    # On the cart's names that no rule has, and on what was not offered.
    notes: tuple[str, ...] = ()

    def _repr_html_(self) -> str:
        rows = (
            (
                each.item,
                " + ".join(each.rule.antecedents),
                f"{each.rule.count:,} of {each.rule.antecedent_count:,}",
                *(f"{each.rule.confidence:.1%}", f"{each.rule.lift:,.2f}"),
            )
            for each in self
        )
        header = ("Offer", "Because of", "Baskets", "Confidence", "Lift")
        return as_html(f"{counted(len(self), 'offer')}.", header, rows, self.notes)


class _InCart(dict[str, bool]):
    """A cache of whether each name is in the cart. Its keys are all the names that rules had."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._keys = set(keys)

    def __missing__(self, name: str) -> bool:
        return self.setdefault(name, name_key(name) in self._keys)


def recommend(
    rules: RulesSource,
    cart: str | Iterable[str],
    *,
    top: int = 5,
    products: Names = (),
    non_products: Names = (),
    all_products: bool = False,
) -> Recommendations:
    """The products that this cart makes likelier than usual, each once and none from the cart.

    They are ordered by the confidence that their rule has at least, so that 90 of 100 baskets
    beats 3 of 3. `rules` is a mining result, a RULES file, a frame of rules or a list of them.
    The last three keywords are those of `read_baskets`.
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
    excluded = rules.sales.non_products if isinstance(rules, BaseMiningResult) else NonProducts()
    excluded = excluded.amended(products, non_products, all_products)
    offered = [item for item in items if item not in excluded][:limit]
    found = Recommendations(Recommendation(item, best[item]) for item in offered)
    passed = items[: items.index(offered[-1])] if len(offered) == limit else items
    found.notes = (
        *_on_names_in_no_rule(rules, name_of_key, in_cart),
        *excluded.notes((item for item in passed if item in excluded), "the offers"),
    )
    return found


def _on_names_in_no_rule(
    rules: RulesSource, name_of_key: dict[str, str], in_cart: _InCart
) -> Iterator[str]:
    """A note for each. Only a result knows all that was sold, and so can tell a typo."""
    table = rules.rules if isinstance(rules, BaseMiningResult) else rules
    names = list(in_cart)
    in_rules = {name_key(name) for name, is_there in in_cart.items() if is_there}
    sold = in_rules if isinstance(table, RuleTable) else set()
    if isinstance(table, RuleTable):
        is_used = np.zeros(len(table.itemsets), dtype=np.bool_)
        is_used[table.parts[:, WHOLE]] = True
        items = np.unique(table.itemsets.where(is_used).members.values).tolist()
        in_rules = {name_key(table.itemsets.names[item]) for item in items}
    for key, name in name_of_key.items():
        if key in in_rules:
            continue
        if key in sold:
            yield f"{quoted(name)} sells, but is in no rule. `veilmine together` has offers for it."
        elif name_key(name.partition(",")[0]) in map(name_key, names):
            advice = "If that is several items, give each by itself, with no comma."
            yield f"No rule has {quoted(name)}. {advice}"
        elif isinstance(table, RuleTable):
            yield f"No rule has {quoted(name)}.{did_you_mean(name, names)}"
        else:
            yield (
                f"No rule has {quoted(name)}. Most products sell too seldom for one, and "
                f"`veilmine together` has offers for those.{_nearest(key, names)}"
            )


def _nearest(key: str, names: list[str]) -> str:
    """A sentence on the name that is most like this one, if any is."""
    name_of_key = {name_key(name): name for name in names}
    near = difflib.get_close_matches(key, name_of_key, n=1, cutoff=_ALIKE)
    near = near or sorted((each for each in name_of_key if key in each), key=len)
    return f" The nearest name with a rule is {quoted(name_of_key[near[0]])}." if near else ""


def _applying(rules: RulesSource, in_cart: _InCart) -> Iterator[Rule]:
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
    for rule in given_rules(rules):
        on_right = sum(map(is_in_cart, rule.consequents))
        if sum(map(is_in_cart, rule.antecedents)) == len(rule.antecedents) and not on_right:
            yield rule


def _of_file(path: Path, in_cart: _InCart) -> Iterable[Rule]:
    """The file's rules that apply, and perhaps others."""
    if is_large(path):
        from veilmine.rules.arrow_reading import for_cart

        if (rules := for_cart(path, in_cart.__getitem__)) is not None:
            return rules
    return each_rule(path)


def _rank(rule: Rule) -> tuple[float, int, str]:
    """A sort key: the lower end of Wilson's interval for the confidence, then length, then name."""
    hits, tries = rule.count, rule.antecedent_count
    spread = _Z * math.sqrt(hits * (tries - hits) / tries + _Z**2 / 4)
    least = (hits + _Z**2 / 2 - spread) / (tries + _Z**2)
    return -least, len(rule.antecedents) + len(rule.consequents), str(rule)
