"""The other columns of a shared file, and the checks that none of them gives an edit away.

A column is judged by its title and by its values. `_fault` lists the reasons to refuse one.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from veilmine.hiding.editable_sales import EditableSales
from veilmine.hiding.targets import Pattern, Targets
from veilmine.io import dates
from veilmine.io.column import Column, looked_up
from veilmine.io.grouping import first_rows, stable_order
from veilmine.io.names import column_key, name_key, quoted, tidy
from veilmine.io.numbers import value_of
from veilmine.sales import headers
from veilmine.sales.baskets import Baskets, PurchaseLines
from veilmine_common.errors import InputError
from veilmine_common.ragged import Floats, Ints, Ragged, pair_keys, tally

# A value marks a secret if it passes all three of these limits.
# Of the baskets with the value, the share that hold the secret.
_MARKER_PRECISION = 0.9
# Of the secret's baskets, the share with the value. A regular customer stays under it.
_MARKER_RECALL = 0.25
# How many more baskets than the items on the value's own lines account for.
_MARKER_EXCESS = 8

# The titles of line numbers and of sums over an order, as `column_key` gives them.
_NUMBERS_LINES = re.compile(
    r"(line|lineitem|row|pos|position|seq|sequence|index)(no|nr|num|number|id|index)?|itemindex"
)
_ORDER_SUM = re.compile(
    r".*(total|balance|refund|outstanding|itemcount|linecount|itemssold).*"
    r"|(order|basket|invoice)(amount|value|size|weight)|(num|n|no|number|count)(of)?(items|lines)"
    r"|tax|taxes|vat|shipping|tip|change|amount(due|paid)|points"
)
_ONE_NUMBER = re.compile(r"\D{0,12}(\d[\d,.'\u2019 ]*)\D{0,20}")
_FIRST_AND_LAST_NUMBER = (
    re.compile(r"\D*(\d[\d,.'\u2019]*).*"),
    re.compile(r"(?:.*\D)?(\d+)\D*"),
)
# The titles under which a code may differ for every order. They are fewer than those that the
# reader knows, among which a "Buyer reference" or a "Card ref" is the order's own.
_CUSTOMER = re.compile(
    r"(customer|member|client|user)(id|no|number|name)?|(card|loyalty)(id|no|number)|email"
)
# A day without marks, seconds since 1970 or their fractions, and a spreadsheet's day number.
_TIME_AS_NUMBER = re.compile(
    r"20\d\d(0[1-9]|1[0-2])[0-3]\d|1[2-9]\d{8}((\d{3})*|\.\d+)|[34]\d{4}[.,]\d+"
)
_CODE = re.compile(r"\d|^\w{16,}$")
_LINE_CODE = re.compile(r"[^.,]{8,}|")
# Among fewer, any column's values can all differ by chance.
_FEW_ORDERS = 10
_NEARLY_ALL = 0.9
_FRACTION = re.compile(r"\d[.,]\d\d?\D*$|^[.,]\d\d?$")
# A float holds this many.
_EXACT_DIGITS = 15


@dataclass(frozen=True, eq=False)
class KeptColumns:
    """The purchases with their cells in the columns that the owner keeps."""

    lines: PurchaseLines
    # Those that differ within a basket. With one of them, repeated lines are all written.
    varying: tuple[str, ...]

    @classmethod
    def vetted(cls, baskets: Baskets, lines: PurchaseLines) -> Self:
        """The kept columns of these lines, tidied. One that would show an edit is refused."""
        columns, varying = {}, []
        for title, cells in lines.columns.items():
            cells = cells.mapped(tidy)
            whole = _one_per_basket(cells, lines.baskets, len(baskets))
            if fault := _fault(title, cells, whole, lines, baskets):
                raise InputError(f"`keep=` {quoted(title)} is refused: {fault}. Leave it out.")
            # Some exports fill a column on an order's first line only, which may be removed.
            columns[title] = cells if whole is None else whole.at(lines.baskets)
            varying += [title] * (whole is None)
        kept = PurchaseLines(lines.baskets, lines.items, columns)
        if not varying:
            kept = kept.at(first_rows([kept.baskets, kept.items]))
        return cls(kept, tuple(varying))

    def reordered(self, order: Ints) -> Self:
        """The same lines, with each basket numbered by its place in `order`."""
        baskets = looked_up(np.argsort(order).astype(np.int32), self.lines.baskets)
        return replace(self, lines=replace(self.lines, baskets=baskets))

    def lines_after(self, original: EditableSales, edited: EditableSales) -> PurchaseLines:
        """The lines of the edited sales. An invented purchase takes its basket's cells."""
        lines = self.lines
        if self.varying:
            near = np.flatnonzero(looked_up(edited.has_lost, lines.baskets))
            removed = pair_keys(*original.purchases_not_in(edited))
            is_kept = np.ones(len(lines.items), dtype=np.bool_)
            is_kept[near] = ~np.isin(pair_keys(lines.baskets[near], lines.items[near]), removed)
            return lines.at(is_kept)
        contents = edited.contents()
        baskets = contents.row_of_each_value()
        any_line = np.zeros(len(contents), dtype=np.int32)
        any_line[lines.baskets] = np.arange(len(lines.baskets))
        return PurchaseLines(baskets, contents.values, lines.at(any_line[baskets]).columns)


def refuse_marker_values(
    lines: PurchaseLines, sales: EditableSales, patterns: Iterable[Pattern], targets: Targets
) -> None:
    """Refuse a column with a value that marks a secret's baskets, as a meal deal's code does.

    Such a value stays where an item is removed, and shows that the item was there. The lines'
    baskets are numbered as in `sales`.
    """
    secrets = [(each, sales.holders(each.whole)) for each in patterns]
    item_counts = np.maximum(tally(lines.items, sales.item_count), 1)
    for title, column in lines.columns.items():
        once = first_rows([lines.baskets, column.codes])
        baskets, items, values = lines.baskets[once], lines.items[once], column.codes[once]
        uses = tally(values, len(column.texts))
        for pattern, holders in secrets:
            holds = np.zeros(len(sales.lengths), dtype=np.bool_)
            holds[holders] = True
            hits = tally(values[holds[baskets]], len(uses))
            least = max(_MARKER_RECALL * len(holders), _MARKER_EXCESS)
            suspects = (hits >= _MARKER_PRECISION * uses) & (hits >= least)
            if not suspects.any():
                continue
            # A product's code or price says no more than the product's name beside it.
            usual = tally(lines.items[holds[lines.baskets]], sales.item_count) / item_counts
            surprise = hits - np.bincount(values, usual[items], len(uses))
            for value in np.flatnonzero(suspects & (surprise >= _MARKER_EXCESS)).tolist():
                raise InputError(
                    f"`keep=` {quoted(title)} is refused: {quoted(column.texts[value])} marks "
                    f"baskets with `{targets.spell(pattern)}`, and would show where an item was "
                    "removed. Leave it out."
                )


def _one_per_basket(cells: Column, baskets: Ints, basket_count: int) -> Column | None:
    """Each basket's text, unless some basket has two."""
    is_filled = cells.where(bool)
    codes = np.empty(basket_count, dtype=np.int32)
    codes[baskets] = cells.codes
    codes[baskets[is_filled]] = cells.codes[is_filled]
    differs = looked_up(codes, baskets) != cells.codes
    if (differs & is_filled).any():
        return None
    # Where some lines of a basket are blank, only first lines may be filled.
    if differs.any() and is_filled[first_rows([baskets])].sum() < is_filled.sum():
        return None
    return Column(codes, cells.texts)


def _fault(
    title: str, cells: Column, whole: Column | None, lines: PurchaseLines, baskets: Baskets
) -> str | None:
    """Why a column must not be shared, if so. `whole` has each basket's text, if it has one."""
    key = column_key(title)
    if key in ("basket", "item"):
        return "the shared file has a column of that name already"
    if title == lines.id_column or headers.matching([title], headers.BASKET):
        return "it is the order's own number, which ties each basket to your records"
    if _NUMBERS_LINES.fullmatch(key) or (whole is None and _counts_up(cells, lines.baskets)):
        return "it follows the order of the lines, so a removed line would leave a gap"
    is_of_line = whole is None and key.startswith(("line", "item", "product"))
    if (_ORDER_SUM.fullmatch(key) and not is_of_line and (whole is not None or key != "total")) or (
        whole is not None and _is_sum(whole, lines, baskets)
    ):
        return "it looks like a sum over the order, which would no longer add up"
    codes = _line_codes(cells, lines) if whole is None else whole
    if _numbers_rows(title, codes):
        kind = "line" if whole is None else "order"
        return f"it differs for nearly every {kind}, which ties each basket to your records"
    if _lists_items(cells, lines, baskets):
        return "it names other items of the order, among them removed ones"
    if whole is not None and _lists_lines(whole, lines):
        return "it grows with the order, as a list of its lines would"
    return None


def _counts_up(cells: Column, baskets: Ints) -> bool:
    """Whether cells rise or fall from line to line, as line numbers and running totals do."""
    order = stable_order([baskets])
    codes, baskets = looked_up(cells.codes, order), looked_up(baskets, order)
    is_same_basket = baskets[1:] == baskets[:-1]
    steps, texts = (
        np.count_nonzero(is_same_basket),
        Column(np.arange(len(cells.texts)), cells.texts),
    )
    for form in _FIRST_AND_LAST_NUMBER:
        numbers = looked_up(_numbers(texts, form), codes)
        rises, falls = (
            np.count_nonzero(compare(numbers[1:], numbers[:-1]) & is_same_basket)
            for compare in (np.greater, np.less)
        )
        if steps > 2 and max(rises, falls) >= 0.9 * steps:
            return True
    return False


def _is_sum(whole: Column, lines: PurchaseLines, baskets: Baskets) -> bool:
    """Whether the cells are amounts of money, or numbers that grow with the size of the basket."""
    numbers = _numbers(whole, _ONE_NUMBER)
    is_number = ~np.isnan(numbers) & ~whole.where(dates.DATED.fullmatch)
    if is_number.sum() < 0.5 * whole.where(bool).sum() or len(set(numbers[is_number])) < 2:
        return False
    if whole.where(lambda text: _FRACTION.search(text) and not text.endswith(".0")).any():
        return True
    sizes = np.bincount(lines.baskets, minlength=len(baskets))[is_number]
    return _go_together(numbers[is_number], sizes, 0.25)


def _lists_lines(whole: Column, lines: PurchaseLines) -> bool:
    """Whether the texts grow longer with the basket."""
    is_filled = whole.where(bool)
    lengths = np.array(list(map(len, whole.texts)))[whole.codes]
    sizes = np.bincount(lines.baskets, minlength=len(whole))
    is_varied = len(np.unique(whole.codes)) >= _FEW_ORDERS
    return is_varied and _go_together(lengths[is_filled], sizes[is_filled], 0.6)


def _go_together(numbers: Floats | Ints, sizes: Ints, least: float) -> bool:
    """Whether the rank correlation is over `least`, beyond chance."""
    ranks = np.array([np.sort(each).searchsorted(each) for each in (numbers, sizes)], dtype=float)
    # Among few baskets, chance alone gives a high correlation.
    chance = min(least + 2 / np.sqrt(len(sizes)), 0.8)
    return bool(ranks.any(axis=1).all() and abs(np.corrcoef(ranks)[0, 1]) > chance)


def _numbers_rows(title: str, cells: Column) -> bool:
    """Whether this is a second id, such as a payment's reference. Times and customers pass."""
    filled = cells.where(bool).sum()
    if filled < _FEW_ORDERS or _CUSTOMER.fullmatch(column_key(title)):
        return False
    # A title alone shows no date: "Data" is one in Italian, and anything at all in English.
    is_dated = bool(headers.matching([title], headers.DATE))
    used = [cells.texts[code] for code in np.unique(cells.codes).tolist()]
    codes = (text for text in used if _CODE.search(text) and not _is_time(text, is_dated))
    return bool(len(used) >= _NEARLY_ALL * filled and len(list(codes)) >= _NEARLY_ALL * filled)


def _is_time(text: str, is_dated: bool) -> bool:
    """Whether a text is a date or a time. An invoice's number such as 2026-01-0042 is neither."""
    if dates.CLOCK.search(text) or any(dates.parse_date(text, each) for each in dates.DATE_ORDERS):
        return True
    return is_dated and bool(_TIME_AS_NUMBER.fullmatch(text) or dates.COMPACT_STAMP.fullmatch(text))


def _line_codes(cells: Column, lines: PurchaseLines) -> Column:
    """The cells that may identify a line. Amounts, weights and SKUs become a dash."""
    kinds = Ragged.from_pairs(lines.items, cells.codes, int(lines.items.max()) + 1)
    is_of_line = kinds.lengths().max() > 1
    return cells.mapped(lambda text: text if is_of_line and _LINE_CODE.fullmatch(text) else "-")


def _lists_items(cells: Column, lines: PurchaseLines, baskets: Baskets) -> bool:
    """Whether a line's cell often names the item of the line beside it, judged on a sample."""
    pairs = np.flatnonzero((np.diff(lines.baskets) == 0) & (np.diff(lines.items) != 0))[:2000]
    found = []
    for line in pairs.tolist():
        names = [name_key(baskets.items[lines.items[at]]) for at in (line, line + 1)]
        texts = (name_key(cells.texts[cells.codes[at]]) for at in (line, line + 1))
        found.append(any(all(_has_phrase(text, name) for name in names) for text in texts))
    return 4 * sum(found) > len(found)


def _has_phrase(text: str, phrase: str) -> bool:
    # Compiling the pattern is slow, and nearly always needless.
    return phrase in text and bool(re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", text))


def _numbers(cells: Column, form: re.Pattern[str]) -> Floats:
    """Each cell's number in any country's notation, without a sign. NaN where there is none."""

    def number(text: str) -> float:
        if not (match := form.fullmatch(text)):
            return np.nan
        digits = re.sub(r"\D", "", match[1])
        value = value_of(match[1]) if len(digits) <= _EXACT_DIGITS else math.nan
        # The digits of a long id, or of a list such as 1,2,3, can still rise.
        return float(digits[-_EXACT_DIGITS:]) if math.isnan(value) else value

    return np.array([number(text) for text in cells.texts])[cells.codes]
