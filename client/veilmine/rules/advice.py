"""What to try when a result is empty."""

from typing import TYPE_CHECKING

import numpy as np

from veilmine.phrasing import counted
from veilmine.reading.names import quoted
from veilmine.rules.subsets import by_length
from veilmine.rules.tables import ItemsetTable

if TYPE_CHECKING:
    from veilmine.rules.result import MiningResult

_LOWER_SUPPORT = "Try a lower --min-support or --min-count"


def advice(result: "MiningResult") -> str:
    if result.itemsets if result.min_confidence is None else result.rules:
        return ""
    itemsets = result.mined.itemsets
    if rare := _rare_item_sought(result):
        return rare
    if result.mined or (result.min_confidence is None and itemsets):
        if any(each.significant for each in result.filters):
            return (
                "The filters left nothing. Short rules are the easiest to prove, so try a lower "
                "--min-confidence; or loosen a filter, as with --correction fdr."
            )
        return "The filters left nothing. Loosen them, or try lower thresholds."
    if result.asked.max_length == 1 and itemsets:
        return "A rule needs a --max-length of 2 or more."
    # Itemsets are ordered by length, so the last is the longest.
    if itemsets and len(itemsets[-1].items) > 1:
        best = _greatest_confidence(itemsets)
        return f"Some items do sell together. Try a lower --min-confidence: {best}% or less."
    if result.sales.contents.lengths().max(initial=0) < 2 and result.min_confidence is not None:
        return "No basket holds two items. Check how the file was read."
    what = "item sells" if result.min_confidence is None else "two items are together"
    if result.min_count <= 2:
        return f"No {what} twice. More sales would help, or --min-count 1 lists every basket."
    return f"No {what} that often. {_LOWER_SUPPORT}."


def _rare_item_sought(result: "MiningResult") -> str:
    sales = result.sales
    counts = sales.item_counts()
    for each in result.filters:
        for field, marks in each.marked(sales.items).items():
            item = int(np.argmax(counts * marks))
            if field != "without" and counts[item] < result.min_count:
                return (
                    f"{quoted(sales.items[item])} is in only {counted(int(counts[item]), 'basket')}"
                    f", and the threshold is {result.min_count:,}. {_LOWER_SUPPORT}."
                )
    return ""


def _greatest_confidence(itemsets: ItemsetTable) -> int:
    """In whole percent, rounded down. It is that of a rule with one item on its right."""
    index, best = itemsets.subsets, 0
    for rows, items in by_length(itemsets.members, np.arange(len(itemsets))):
        for column in items.T if items.shape[1] > 1 else ():
            on_left = index.count(index.keys[rows] - index.word_of_item[column])
            best = max(best, int((100 * itemsets.counts[rows] // on_left).max()))
    return best
