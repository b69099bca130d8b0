"""Several files as one. An order may run on into the next file, or be in both."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from veilmine.io.column import Coder, Column, groups_of
from veilmine.io.names import name_key
from veilmine.sales import ids
from veilmine.sales.money import Amounts
from veilmine.sales.overlaps import without_copies
from veilmine.sales.purchases import Part, Purchases
from veilmine_common.ragged import Ints

SHARED_IDS = ("same", "separate")


def joined(parts: list[Part], shared_ids: str | None) -> Purchases:
    """`shared_ids` says whether an id that is in two files means one basket."""
    every = [part.purchases for part in parts]
    if len(every) == 1:
        return every[0]
    has_ids = [bool(each.ids) and shared_ids != "separate" for each in every]
    amounts, unpriced = _amounts(parts)
    whole = Purchases(
        _baskets(every, has_ids),
        _stacked(each.spellings for each in every),
        [_stacked(columns) for columns in zip(*(each.others for each in every), strict=True)],
        sum((each.left_out for each in every), Counter()),
        amounts=amounts,
        remarks=(*dict.fromkeys(remark for each in every for remark in each.remarks), *unpriced),
    )
    return _settled(whole, parts, shared_ids) if sum(has_ids) > 1 else whole


def _stacked(columns: Iterable[Column]) -> Column:
    coder = Coder()
    for column in columns:
        coder.add_column(column)
    return coder.column()


def _baskets(every: list[Purchases], has_ids: list[bool]) -> Ints:
    with_ids = [each.ids for each, has in zip(every, has_ids, strict=True) if has]
    width = max(map(len, with_ids), default=0)
    padded = (each + [each[0].mapped(lambda _: "")] * (width - len(each)) for each in with_ids)
    keys = [ids.merged(_stacked(columns)).codes for columns in zip(*padded, strict=True)]
    by_id = groups_of(keys) if keys else np.empty(0, dtype=np.int32)
    numbers, unused = [], int(by_id.max(initial=-1)) + 1
    for each, has in zip(every, has_ids, strict=True):
        if has:
            own, by_id = np.split(by_id, [len(each.baskets)])
        else:
            own = each.baskets + unused
            unused = int(own.max(initial=unused - 1)) + 1
        numbers.append(own)
    return np.concatenate(numbers)


def _amounts(parts: list[Part]) -> tuple[Amounts | None, tuple[str, ...]]:
    """The money of only some files would understate every sum."""
    sold = [part for part in parts if len(part.purchases.baskets)]
    priced = [part.purchases.amounts for part in sold if part.purchases.amounts is not None]
    if not priced:
        return None, ()
    if unpriced := [part.name for part in sold if part.purchases.amounts is None]:
        return None, (f"Used no prices, as {unpriced[0]} has none.",)
    return np.concatenate(priced), ()


def _settled(whole: Purchases, parts: list[Part], shared_ids: str | None) -> Purchases:
    sizes = np.array([len(part.purchases.baskets) for part in parts])
    ends = np.cumsum(sizes)[sizes > 0]
    cuts = np.intersect1d(whole.baskets[ends - sizes[sizes > 0]], whole.baskets[ends - 1])
    items = whole.spellings.mapped(name_key).codes
    is_kept, overlap = without_copies(whole.baskets, items, sizes, cuts)
    return replace(
        whole.at(is_kept) if overlap.copied_lines else whole,
        left_out=whole.left_out + overlap.left_out(),
        remarks=whole.remarks + overlap.remarks([part.name for part in parts], shared_ids),
    )
