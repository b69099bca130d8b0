"""From purchases, as the files list them, to baskets."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from veilmine.io.column import Column
from veilmine.io.formulas import unguard_formula
from veilmine.io.names import quoted, tidy
from veilmine.phrasing import counted
from veilmine.sales import ids
from veilmine.sales.baskets import Baskets, Lines, name_items
from veilmine.sales.joining import joined
from veilmine.sales.money import Amounts
from veilmine.sales.purchases import Part
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Ragged

_NAMES_SHOWN = 3
_BLOCK = 2**16


class Size(NamedTuple):
    baskets: int
    items: int
    purchases: int


def assemble(parts: Iterable[Part], ignore: Sequence[str], shared_ids: str | None) -> Baskets:
    """A column in `others` beyond those to keep is the category."""
    parts = list(parts)
    readings = [(part.name, part.how) for part in parts]
    titles, id_title, rows = parts[0].kept_titles, parts[0].id_title, parts[0].basket_count
    found = joined(parts, shared_ids)
    names, items = name_items(found.spellings, str, ignore)
    baskets, others, amounts = found.baskets, found.others, found.amounts
    left_out, remarks = found.left_out, found.remarks + rounded_codes(names)
    # Each of these is as long as the purchases, so none is held longer than it is needed.
    del parts, found
    if not (is_named := items >= 0).all():
        baskets = baskets[is_named]
        items = items[is_named]
        others = [column.at(is_named) for column in others]
        amounts = None if amounts is None else amounts[is_named]

    basket_count = rows or int(baskets.max(initial=-1)) + 1
    contents, amounts = grouped(baskets, items, amounts, basket_count, len(names))
    categories = lines = None
    if len(others) > len(titles):
        categories, doubts = _categories(others.pop(), items, names)
        remarks += doubts
    if titles:
        renumbered = baskets if rows else (np.cumsum(contents.lengths() > 0) - 1)[baskets]
        lines = Lines(
            renumbered.astype(np.int32),
            items.astype(np.int32),
            dict(zip(titles, others, strict=True)),
            id_title,
        )
    if not rows:
        contents = contents.without_empty_rows()
    size = Size(len(contents), len(names), len(contents.values))
    notes = summary(readings, size, left_out, ignore) + remarks
    return Baskets(names, contents, notes, (), lines, amounts, categories)


def summary(
    readings: list[tuple[str, str]], size: Size, left_out: Mapping[str, int], ignore: Iterable[str]
) -> tuple[str, ...]:
    """How the reading went, from each file's name and layout. Raises if it found nothing."""
    parts = [f"{counted(lines, 'line')} {why}" for why, lines in left_out.items() if lines > 0]
    parts += [f"the item {quoted(name)}" for name in ignore]
    notes = [f"Left out {', '.join(parts)}."] if parts else []
    alike = {how: [name for name, its in readings if its == how] for _, how in readings}
    if not size.purchases:
        files = [name for name, _ in readings]
        raise InputError(
            f"{_listed(files)} hold{'s' * (len(files) == 1)} no purchases when read as "
            + " ".join([f"{' and '.join(alike)}.", *notes, "Check the export, or set --layout."])
        )
    if size.purchases == size.baskets:
        notes.append("Every basket has just one item. If that is wrong, see --help on reading.")
    origins = "; and from ".join(f"{_listed(files)}, as {how}" for how, files in alike.items())
    found = f"{counted(size.baskets, 'basket')} and {counted(size.items, 'item')}"
    return (f"Read {found} from {origins}.", *notes)


def _listed(files: list[str]) -> str:
    if len(files) > _NAMES_SHOWN:
        return f"{files[0]} and {len(files) - 1:,} others"
    return " and ".join(filter(None, (", ".join(files[:-1]), files[-1])))


def rounded_codes(names: tuple[str, ...]) -> tuple[str, ...]:
    if not (rounded := ids.first_rounded(names)):
        return ()
    return (
        f"The item {rounded} looks like a code that a spreadsheet rounded, which merges items. "
        "If so, export the file again, without saving it there.",
    )


def grouped(
    baskets: Ints, items: Ints, amounts: Amounts | None, basket_count: int, item_count: int
) -> tuple[Ragged, Amounts | None]:
    """The baskets' contents, and for each of their values the sum over its lines."""
    if amounts is None:
        return Ragged.from_pairs(baskets, items, basket_count), None
    # Each line's place rides along in the low bits, since a sort is far faster than an argsort.
    shift = len(items).bit_length()
    if (basket_count * item_count).bit_length() + shift > 63:
        shift = 0
    keys = np.empty(len(items), dtype=np.int64)
    for start in range(0, len(keys), _BLOCK):
        some = slice(start, start + _BLOCK)
        pairs = baskets[some].astype(np.int64) * item_count + items[some]
        keys[some] = pairs << shift | np.arange(start, start + len(pairs)) * bool(shift)
    order = None if shift else np.argsort(keys, kind="stable")
    keys.sort()

    # The sums overwrite the keys that have been read, which saves an array of their size.
    values, sums, lengths = (
        np.empty(len(keys), np.int32),
        keys.view(np.float64),
        np.zeros(basket_count, np.int64),
    )
    start = size = 0
    while start < len(keys):
        last = keys[min(start + _BLOCK, len(keys)) - 1] >> shift
        stop = start + int(keys[start:].searchsorted((last + 1) << shift))
        pairs = keys[start:stop] >> shift
        places = keys[start:stop] & (2**shift - 1) if order is None else order[start:stop]
        firsts = np.flatnonzero(np.append(True, pairs[1:] != pairs[:-1]))
        owners, found = pairs[firsts] // item_count, slice(size, size + len(firsts))
        values[found] = pairs[firsts] - owners * item_count
        sums[found] = np.add.reduceat(amounts.take(places), firsts)
        lengths[owners[0] : owners[-1] + 1] += np.bincount(owners - owners[0])
        start, size = stop, found.stop
    return Ragged.from_lengths(lengths, values[:size]), sums[:size]


def _categories(
    cells: Column, items: Ints, names: tuple[str, ...]
) -> tuple[tuple[str | None, ...], tuple[str, ...]]:
    """Each item's commonest category, and a remark if some item has several."""
    titles, kinds = name_items(cells, lambda text: unguard_formula(tidy(text)))
    pairs = (items.astype(np.int64) << 32 | kinds)[kinds >= 0]
    pairs, uses = np.unique(pairs, return_counts=True)
    # The last to be written stays: the commonest, and of equals the first in the alphabet.
    ranked = pairs[np.lexsort((-pairs, uses))].tolist()
    category = {pair >> 32: titles[pair & 0xFFFFFFFF] for pair in ranked}
    categories = tuple(map(category.get, range(len(names))))
    torn = np.flatnonzero(np.bincount(pairs >> 32) > 1)
    if not len(torn):
        return categories, ()
    return categories, (
        f"Took the commonest category for {counted(len(torn), 'item')} with several, "
        f"such as {quoted(names[torn[0]])}.",
    )
