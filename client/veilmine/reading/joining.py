"""Several files as one. An order may run on into the next file, or be in both."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from veilmine.phrasing import counted
from veilmine.reading import ids
from veilmine.reading.column import Coder, Column, groups_of
from veilmine.reading.money import Amounts
from veilmine.reading.names import name_key
from veilmine.reading.purchases import Part, Purchases
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Mask, Ragged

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
    keys = [ids.merged(_stacked(columns)).codes for columns in zip(*with_ids, strict=True)]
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
    """Without the later copies of an order. Refuses ids that seem to start again in each file."""
    sizes = np.array([len(part.purchases.baskets) for part in parts])
    files = np.repeat(np.arange(len(parts), dtype=np.int32), sizes)
    count = int(whole.baskets.max(initial=-1)) + 1
    homes = Ragged.from_pairs(whole.baskets, files, count)
    is_shared = homes.lengths() > 1
    if not is_shared.any():
        return whole
    lines = np.flatnonzero(is_shared[whole.baskets])
    baskets, items = whole.baskets[lines], whole.spellings.at(lines).mapped(name_key).codes

    def distinct(values: Ints) -> Ints:
        return Ragged.from_pairs(baskets, values, count).lengths()

    is_copy = distinct(groups_of([items, files[lines]])) == distinct(items) * homes.lengths()
    differs = is_shared & ~is_copy
    remarks = whole.remarks
    if differs.any() and shared_ids is None:
        _refuse_if_restarting(differs & ~_at_a_cut(whole.baskets, sizes, count), homes, parts)
        remarks += (
            f"Joined the lines of {counted(int(differs.sum()), 'basket')} found in more than one "
            "file. If each file numbers its own baskets, add --shared-ids separate.",
        )
    is_kept = np.ones(len(files), dtype=np.bool_)
    is_kept[lines] = ~is_copy[baskets] | (files[lines] == homes.values[homes.starts[baskets]])
    copies = Counter({"of baskets that an earlier file has too": int((~is_kept).sum())})
    return replace(whole.at(is_kept), left_out=whole.left_out + copies, remarks=remarks)


def _at_a_cut(baskets: Ints, sizes: Ints, count: int) -> Mask:
    """The baskets with which one file ends and another starts."""
    ends = np.cumsum(sizes)[sizes > 0]
    firsts, lasts = baskets[ends - sizes[sizes > 0]], baskets[ends - 1]
    is_cut = np.zeros(count, dtype=np.bool_)
    is_cut[np.intersect1d(firsts, lasts)] = True
    return is_cut


def _refuse_if_restarting(is_torn: Mask, homes: Ragged, parts: list[Part]) -> None:
    torn = np.bincount(homes.values[is_torn[homes.row_of_each_value()]], minlength=len(parts))
    # A few orders are amended between two exports.
    is_suspect = 100 * torn > np.bincount(homes.values, minlength=len(parts))
    if is_suspect.any():
        example = next(
            homes[basket]
            for basket in np.flatnonzero(is_torn).tolist()
            if is_suspect[homes[basket]].any()
        )
        raise InputError(
            f"{parts[example[0]].name} and {parts[example[1]].name} have the same basket ids, with "
            "other items. If each file numbers its own baskets, add --shared-ids separate; if an "
            "id means one basket in all files, add --shared-ids same."
        )
