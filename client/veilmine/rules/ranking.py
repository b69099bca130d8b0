"""What comes first in a list of rules: evidence or money, and only rules between products."""

import numpy as np

from veilmine.parameters import parameters
from veilmine.rules.tables import RuleTable, by_length
from veilmine.sales.non_products import NonProducts
from veilmine_common.errors import InputError
from veilmine_common.patterns import ANTECEDENT, CONSEQUENT, WHOLE
from veilmine_common.ragged import Floats, Ints, Mask, pair_keys, tally

SORTS = ("evidence", "revenue", "opportunity")


def check_sort(sort: str, has_rules: bool = True, has_prices: bool = True) -> str:
    """The name of an order, unless that is unknown or these sales cannot be put in it."""
    if sort not in SORTS:
        raise InputError(f"{sort!r} is not an order of rules. Use one of: {', '.join(SORTS)}.")
    if sort != "evidence" and not has_rules:
        raise InputError("No rules were asked for, so there are none for `sort=` to put in order.")
    if sort != "evidence" and not has_prices:
        raise InputError(
            f"{parameters(sort=sort)} needs prices, and none were read. If the sales have them, "
            "name their column with `price_column=` or `total_column=`."
        )
    return sort


def between_products(rules: RuleTable, non_products: NonProducts) -> tuple[Mask, list[str]]:
    """Which rules have only products; and the other rules' non-products, the commonest first."""
    itemsets, names = rules.itemsets, rules.itemsets.names
    marks = np.zeros(len(names), dtype=np.bool_)
    used = np.flatnonzero(tally(itemsets.members.values, len(names))).tolist()
    marks[used] = [names[item] in non_products for item in used]
    if not marks.any():
        return np.ones(len(rules), dtype=np.bool_), []
    wholes = rules.parts[:, WHOLE]
    is_kept = itemsets.holding(marks)[wholes] == 0
    uses = tally(itemsets.members.reordered(wholes[~is_kept]).values, len(names)) * marks
    found = np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)]
    return is_kept, [names[item] for item in found]


def money_of(rules: RuleTable, sort: str) -> Floats:
    """Each rule's revenue or opportunity. The sales must have prices."""
    money = rules.revenue() if sort == "revenue" else opportunity(rules)
    assert money is not None
    return money


def opportunity(rules: RuleTable) -> Floats | None:
    """What each rule's right side would take in the baskets with its left side that lack it.

    Each missing item is priced at its mean in the baskets with both sides. None without prices.
    """
    if rules.itemset_revenue is None:
        return None
    worth = np.zeros(len(rules))
    if not len(rules):
        return worth
    itemsets, index, (both, left, _) = rules.itemsets, rules.itemsets.subsets, rules.counts()
    distinct, whole_of_rule = np.unique(rules.parts[:, WHOLE], return_inverse=True)
    wholes = itemsets.members.reordered(distinct)
    takings = rules.itemset_revenue.by_item(wholes)
    keys = pair_keys(wholes.row_of_each_value(), wholes.values)
    for rows, rights in by_length(itemsets.members, rules.parts[:, CONSEQUENT]):
        left_keys = index.keys[rules.parts[rows, ANTECEDENT]]
        for items in rights.T:
            lacking = left[rows] - index.count(left_keys + index.word_of_item[items])
            taken = takings[keys.searchsorted(whole_of_rule[rows] << 32 | items)]
            worth[rows] += lacking * taken / both[rows]
    return worth.round(2)


def first_about_their_items(wholes: Ints, limit: int) -> Ints:
    """The first positions, where one about the same items as an earlier one waits for the rest."""
    is_repeat = np.ones(len(wholes), dtype=np.bool_)
    is_repeat[np.unique(wholes, return_index=True)[1]] = False
    return np.argsort(is_repeat, kind="stable")[:limit]
