"""What to try when a result is empty."""

from typing import TYPE_CHECKING

import numpy as np

from veilmine.io.names import quoted
from veilmine.phrasing import counted
from veilmine.rules.filters import with_any
from veilmine.rules.subsets import by_length
from veilmine.rules.tables import ItemsetTable
from veilmine_common.ragged import tally

if TYPE_CHECKING:
    from veilmine.rules.result import MiningResult

_COMPANIONS = 3


def advice(result: "MiningResult") -> str:
    if result.itemsets if result.min_confidence is None else result.rules:
        return ""
    itemsets = result.mined.itemsets
    if result.asked.max_length == 1 and result.min_confidence is not None:
        return "A rule needs a --max-length of 2 or more."
    if sought := _item_in_no_rule(result):
        return sought
    if result.mined or (result.min_confidence is None and itemsets):
        if any(each.significant for each in result.filters):
            return (
                "The filters left nothing. Short rules are the easiest to prove, so try a lower "
                "--min-confidence; or loosen a filter, as with --correction fdr."
            )
        return "The filters left nothing. Loosen them, or try lower thresholds."
    # Itemsets are ordered by length, so the last is the longest.
    if itemsets and len(itemsets[-1].items) > 1:
        best = _greatest_confidence(itemsets)
        return f"Some items do sell together. Try a lower --min-confidence: {best}% or less."
    if result.sales.contents.lengths().max(initial=0) < 2 and result.min_confidence is not None:
        return "No basket holds two items. Check how the file was read."
    what = "item sells" if result.min_confidence is None else "two items are together"
    if len(result.itemsets) == result.asked.top:
        return "The commonest itemsets are all single items. Try a higher --top-k."
    if result.min_count <= 2:
        return f"No {what} twice. More sales would help, or --min-count 1 lists every basket."
    return f"No {what} that often. Try a lower --min-support or --min-count."


def _item_in_no_rule(result: "MiningResult") -> str:
    """Thresholds at which an item that was sought has rules with its commonest companions."""
    sales, counts = result.sales, result.sales.item_counts()
    for each in result.filters if result.min_confidence is not None else ():
        for field, marks in each.marked(sales.items).items():
            if field == "without" or with_any(result.mined, field, marks).any():
                continue
            item = int(np.argmax(counts * marks))
            holders = sales.contents.row_of_each_value()[sales.contents.values == item]
            together = tally(sales.contents.reordered(holders).values, len(counts))
            together[item] = 0
            best = np.argsort(-together, kind="stable")[
                : min(_COMPANIONS, np.count_nonzero(together))
            ]
            found = f"{quoted(sales.items[item])} is in {counted(len(holders), 'basket')}"
            if not len(best):
                return f"{found}, and always alone."
            on_left = counts[best] if field == "right" else counts[item]
            confidence = min(int((100 * together[best] // on_left).min()), 50)
            return (
                f"{found}, but in no such rule at these thresholds. "
                f"Try --min-count {together[best].min()} --min-confidence {confidence}%."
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
