"""From purchases, as the files list them, to baskets."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from veilmine.io.blocks import GrowingArray, blocks, in_threads, release_unused_memory
from veilmine.io.column import Column
from veilmine.io.formulas import unguard_formula
from veilmine.io.grouping import sorted_runs
from veilmine.io.names import quoted, tidy
from veilmine.phrasing import counted, listed
from veilmine.sales import basket_ids
from veilmine.sales.baskets import Baskets, PurchaseLines, name_items
from veilmine.sales.detail_columns import aligned, gathered
from veilmine.sales.merging import merged_parts
from veilmine.sales.money import Amounts, whole_parts
from veilmine.sales.purchases import Detail, Part
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Ragged, pair_keys

_NAMES_SHOWN = 3
_MOST_RANGES = 256


class Size(NamedTuple):
    """How much was read."""

    baskets: int
    items: int
    purchases: int


def assemble(parts: Iterable[Part], ignore: Sequence[str], shared_ids: str | None) -> Baskets:
    """Merge the parts, match their names, and group their purchases into baskets."""
    parts = aligned(list(parts))
    require_met_somewhere([part.unmet_option for part in parts])
    readings = [(part.name, part.how) for part in parts]
    titles, id_title, rows = parts[0].kept_titles, parts[0].id_title, parts[0].basket_count
    found = merged_parts(parts, shared_ids)
    names, items = name_items(found.spellings, str, ignore)
    baskets, others, amounts = found.baskets, found.others, found.amounts
    left_out, remarks = found.left_out, found.remarks + rounded_codes(names)
    # Each of these is as long as the purchases, so none is held longer than it is needed.
    del parts, found
    release_unused_memory()
    basket_count = rows or int(baskets.max(initial=-1)) + 1
    of_items = {}
    for role in ("category", "family", "code"):
        if Detail(role) in others:
            of_items[role], conflicts = _commonest(others.pop(Detail(role)), items, names, role)
            remarks += conflicts
    kept = [others.pop(detail) for detail in list(others) if detail.role == "kept"]
    details = gathered(others, baskets, basket_count)
    del others
    if items.min(initial=0) < 0:
        is_named = items >= 0
        baskets = baskets[is_named]
        items = items[is_named]
        kept = [column.at(is_named) for column in kept]
        amounts = None if amounts is None else amounts[is_named]

    lengths, values, amounts = grouped(baskets, items, amounts, basket_count, len(names))
    lines = None
    if titles:
        renumbered = baskets if rows else (np.cumsum(lengths > 0) - 1)[baskets]
        lines = PurchaseLines(
            renumbered.astype(np.int32),
            items.astype(np.int32),
            dict(zip(titles, kept, strict=True)),
            id_title,
        )
    del baskets, items
    contents = Ragged.from_lengths(lengths if rows else lengths[lengths > 0], values)
    size = Size(len(contents), len(names), len(contents.values))
    notes = summary(readings, size, left_out, ignore) + remarks
    return Baskets(
        *(names, contents, notes, (), lines, amounts, of_items.get("category")),
        details=details if rows else details.at(np.flatnonzero(lengths)),
        codes=of_items.get("code"),
        families=of_items.get("family"),
    )


def require_met_somewhere(unmet_options: Sequence[str | None]) -> None:
    """Refuse a named column that every file lacks, given each one's `Layout.unmet_option`."""
    if all(unmet_options):
        raise InputError(unmet_options[0])


def summary(
    readings: list[tuple[str, str]], size: Size, left_out: Mapping[str, int], ignore: Iterable[str]
) -> tuple[str, ...]:
    """The notes on the reading, from each file's name and layout. Raises if it found nothing."""
    parts = [f"{counted(lines, 'line')} {why}" for why, lines in left_out.items() if lines > 0]
    parts += [f"the item {quoted(name)}" for name in ignore]
    notes = [f"Left out {', '.join(parts)}."] if parts else []
    alike = {how: [name for name, its in readings if its == how] for _, how in readings}
    if not size.purchases:
        files = [name for name, _ in readings]
        raise InputError(
            f"{_listed(files)} hold{'s' * (len(files) == 1)} no purchases when read as "
            + " ".join([f"{' and '.join(alike)}.", *notes, "Check the export, or set `layout=`."])
        )
    if size.purchases == size.baskets:
        notes.append(
            "Every basket has just one item. "
            "If that is wrong, see `veilmine mine --help` on reading."
        )
    origins = "; and from ".join(f"{_listed(files)}, as {how}" for how, files in alike.items())
    found = f"{counted(size.baskets, 'basket')} and {counted(size.items, 'item')}"
    return (f"Read {found} from {origins}.", *notes)


def rounded_codes(names: tuple[str, ...]) -> tuple[str, ...]:
    """A remark if some item looks like a code that a spreadsheet rounded."""
    if not (rounded := basket_ids.first_rounded(names)):
        return ()
    return (
        f"The item {rounded} looks like a code that a spreadsheet rounded, which merges items. "
        "If so, export the file again, without saving it there.",
    )


def grouped(
    baskets: Ints, items: Ints, amounts: Amounts | None, basket_count: int, item_count: int
) -> tuple[Ints, Ints, Amounts | None]:
    """Each basket's number of items, those items, and for each the sum over its lines."""
    extents = [(each, baskets[each].min(), baskets[each].max()) for each in blocks(len(baskets))]
    item_bits = item_count.bit_length()

    def of_range(first: int) -> tuple[Ints, Ints, Amounts | None]:
        stop = min(first + step, basket_count)
        found = [
            (each, (baskets[each] >= first) & (baskets[each] <= stop - 1))
            for each, least, most in extents
            if least < stop and most >= first
        ]

        def of_lines(values: Ints) -> Ints:
            return np.concatenate([values[:0], *(values[each][marks] for each, marks in found)])

        pairs = (of_lines(baskets).astype(np.int64) - first) << item_bits | of_lines(items)
        order, is_first = sorted_runs([pairs])
        pairs = pairs.take(order[is_first])
        lengths = np.bincount(pairs >> item_bits, minlength=stop - first)
        pairs &= 2**item_bits - 1
        if amounts is None:
            return lengths, pairs, None
        sums = np.bincount(is_first.cumsum(), of_lines(amounts).take(order))[1:]
        return lengths, pairs, whole_parts(sums)

    # Where the lines are not grouped, each range of baskets takes a pass over all of them.
    are_grouped = sum(int(most - least) for _, least, most in extents) <= 2 * basket_count
    ranges = len(extents) if are_grouped else min(len(extents), _MOST_RANGES)
    step = basket_count // max(ranges, 1) + 1
    lengths, values, sums = GrowingArray(), GrowingArray(), GrowingArray()
    for some in in_threads(of_range, list(range(0, basket_count, step))):
        lengths.add(some[0].astype(np.int32))
        values.add(some[1].astype(items.dtype))
        if some[2] is not None:
            sums.add(some[2])
    return lengths.array(), values.array(), None if amounts is None else sums.array()


def _listed(files: list[str]) -> str:
    if len(files) > _NAMES_SHOWN:
        return f"{files[0]} and {len(files) - 1:,} others"
    return listed(files)


def _commonest(
    cells: Column, items: Ints, names: tuple[str, ...], noun: str
) -> tuple[tuple[str | None, ...], tuple[str, ...]]:
    """Each item's commonest value, such as its category, and a remark if some item has several."""
    titles, kinds = name_items(cells, lambda text: unguard_formula(tidy(text)))
    pairs = pair_keys(items, kinds)[(kinds >= 0) & (items >= 0)]
    pairs, uses = np.unique(pairs, return_counts=True)
    # The last to be written stays: the commonest, and of equals the first in the alphabet.
    ranked = pairs[np.lexsort((-pairs, uses))].tolist()
    category = {pair >> 32: titles[pair & 0xFFFFFFFF] for pair in ranked}
    categories = tuple(map(category.get, range(len(names))))
    conflicting = np.flatnonzero(np.bincount(pairs >> 32) > 1)
    if not len(conflicting):
        return categories, ()
    return categories, (
        f"Took the commonest {noun} for {counted(len(conflicting), 'item')} with several, "
        f"such as {quoted(names[conflicting[0]])}.",
    )
