"""Several files as one. An order in two files is a copy, a continuation, or a reused id."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilmine.io.column import Stack
from veilmine.io.grouping import groups_of
from veilmine.io.names import name_key
from veilmine.phrasing import counted
from veilmine.sales import basket_ids, currencies
from veilmine.sales.money import Amounts
from veilmine.sales.options import ReadingChoice, UnclearError
from veilmine.sales.purchases import Part, Purchases, Quantities
from veilmine.sales.refunds import less_own_refunds, less_refunds, money_or_zeros
from veilmine_common.ragged import Ints, Mask, Ragged, tally

_SEPARATE = ReadingChoice("each file numbers its own baskets", {"shared_ids": "separate"})
_SAME = ReadingChoice("an id means one basket in all files", {"shared_ids": "same"})


@dataclass(frozen=True, eq=False)
class FileOverlap:
    """What the files have in common. The overlaps of disjoint sets of baskets add up."""

    # For each file: its baskets, those that have other items elsewhere, and the first such place.
    baskets: Ints
    conflicting: Ints
    first_conflict: Ints
    joined_baskets: int = 0
    copied_lines: int = 0

    def __add__(self, other: "FileOverlap") -> "FileOverlap":
        return FileOverlap(
            self.baskets + other.baskets,
            self.conflicting + other.conflicting,
            np.minimum(self.first_conflict, other.first_conflict),
            self.joined_baskets + other.joined_baskets,
            self.copied_lines + other.copied_lines,
        )

    def left_out(self) -> Counter[str]:
        return Counter({"of baskets that an earlier file has too": self.copied_lines})

    def remarks(self, files: Sequence[str], shared_ids: str | None) -> tuple[str, ...]:
        """A remark on joined baskets. If ids seem to start again, the owner is asked."""
        if shared_ids or not self.joined_baskets:
            return ()
        # A few orders are amended between two exports.
        if restarting := np.flatnonzero(100 * self.conflicting > self.baskets).tolist():
            first, second = sorted((restarting[0], int(self.first_conflict[restarting[0]])))
            raise UnclearError(
                f"{files[first]} and {files[second]} have the same basket ids, with other items.",
                [_SEPARATE, _SAME],
            )
        return (
            f"Joined the lines of {counted(self.joined_baskets, 'basket')} found in more than one "
            f"file. If {_SEPARATE}.",
        )


def merged_parts(parts: list[Part], shared_ids: str | None) -> Purchases:
    """All the parts' purchases, with copies dropped and refunds settled.

    `shared_ids` says whether an id in two files means one basket.
    """
    every = [part.purchases for part in parts]
    if len(every) == 1:
        return _in_one_currency(less_own_refunds(every[0]))
    if shared_ids == "separate":
        every = list(map(less_own_refunds, every))
    returned = {file: each.refunds for file, each in enumerate(every) if each.refunds}
    has_ids = [bool(each.ids) and shared_ids != "separate" for each in every]
    baskets = _baskets([*every, *returned.values()], has_ids + [True] * len(returned))
    sizes = np.array(list(map(len, every)))
    amounts, unpriced = _amounts(every, [part.name for part in parts])
    whole = Purchases(
        baskets[: sizes.sum()],
        Stack(each.spellings for each in every).column(),
        {key: Stack(each.others[key] for each in every).column() for key in every[0].others},
        sum((each.left_out for each in every), Counter()),
        amounts=amounts,
        remarks=(*dict.fromkeys(remark for each in every for remark in each.remarks), *unpriced),
        currencies=frozenset().union(*(each.currencies for each in every)),
    )
    is_kept = np.ones(len(whole), dtype=np.bool_)
    if sum(has_ids) > 1:
        whole, is_kept = _with_overlaps(whole, sizes, [part.name for part in parts], shared_ids)
    if not returned:
        return _in_one_currency(whole.at(is_kept))
    whole = replace(whole, quantities=_quantities(every)).at(is_kept)
    spellings = Stack(each.spellings for each in returned.values()).column()
    quantities = _quantities(list(returned.values()))
    given_back = np.concatenate([money_or_zeros(each) for each in returned.values()])
    back = Purchases(baskets[sizes.sum() :], spellings, amounts=given_back, quantities=quantities)
    files = np.repeat(np.arange(len(every), dtype=np.int32), sizes)[is_kept]
    their_files = np.repeat(list(returned), list(map(len, returned.values())))
    return _in_one_currency(less_refunds(whole, files, back, their_files))


def without_copies(baskets: Ints, items: Ints, sizes: Ints, cuts: Ints) -> tuple[Mask, FileOverlap]:
    """Which lines are not in a later copy of their order, and the files' overlap.

    `sizes` counts the lines of each file in turn. `cuts` are the baskets with which one file ends
    and another starts.
    """
    files = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    count = int(baskets.max(initial=-1)) + 1
    files_of_basket = Ragged.from_pairs(baskets, files, count)
    is_shared = files_of_basket.lengths() > 1
    lines = np.flatnonzero(is_shared[baskets])
    baskets, items, files = baskets[lines], items[lines], files[lines]

    def distinct(values: Ints) -> Ints:
        return Ragged.from_pairs(baskets, values, count).lengths()

    is_copy = distinct(groups_of([items, files])) == distinct(items) * files_of_basket.lengths()
    is_kept = np.ones(sizes.sum(), dtype=np.bool_)
    is_kept[lines] = ~is_copy[baskets] | (
        files == files_of_basket.values[files_of_basket.starts[baskets]]
    )
    differing = np.flatnonzero(is_shared & ~is_copy)
    conflicting = files_of_basket.reordered(np.setdiff1d(differing, cuts))
    return is_kept, FileOverlap(
        tally(files_of_basket.values, len(sizes)),
        tally(conflicting.values, len(sizes)),
        _first_conflicts(conflicting, len(sizes)),
        len(differing),
        int(np.count_nonzero(~is_kept)),
    )


def _first_conflicts(files_of_basket: Ragged, file_count: int) -> Ints:
    starts = files_of_basket.starts[files_of_basket.row_of_each_value()]
    others = files_of_basket.values[
        starts + (files_of_basket.values[starts] == files_of_basket.values)
    ]
    firsts = np.full(file_count, file_count)
    np.minimum.at(firsts, files_of_basket.values, others)
    return firsts


def _quantities(every: list[Purchases]) -> Quantities:
    return np.concatenate([each.quantities_or_ones() for each in every])


def _in_one_currency(found: Purchases) -> Purchases:
    if currencies.are_one(found.currencies) or found.amounts is None:
        return found
    names = ", ".join(sorted(found.currencies)[:5])
    remark = f"Used no prices, as they are in several currencies: {names}."
    return replace(found, amounts=None, remarks=(*found.remarks, remark))


def _baskets(every: list[Purchases], has_ids: list[bool]) -> Ints:
    """A basket number for each line of all the files, equal where their ids match."""
    with_ids = [each.ids for each, has in zip(every, has_ids, strict=True) if has]
    width = max(map(len, with_ids), default=0)
    padded = (each + [each[0].mapped(lambda _: "")] * (width - len(each)) for each in with_ids)
    keys = [
        basket_ids.merged(Stack(columns).column()).codes for columns in zip(*padded, strict=True)
    ]
    by_id = groups_of(keys) if keys else np.empty(0, dtype=np.int32)
    numbers, unused = [], int(by_id.max(initial=-1)) + 1
    for each, has in zip(every, has_ids, strict=True):
        if has:
            own, by_id = np.split(by_id, [len(each.baskets)])
        else:
            own = each.baskets.astype(np.int32) + unused
            unused = int(own.max(initial=unused - 1)) + 1
        numbers.append(own)
    return np.concatenate(numbers)


def _amounts(every: list[Purchases], names: list[str]) -> tuple[Amounts | None, tuple[str, ...]]:
    """The money of every line, or none if a file lacks it: a part would understate each sum."""
    priced = [each.amounts for each in every if each and each.amounts is not None]
    if not priced:
        return None, ()
    for each, name in zip(every, names, strict=True):
        if each and each.amounts is None:
            return None, (f"Used no prices, as {name} has none.",)
    return np.concatenate(priced), ()


def _with_overlaps(
    whole: Purchases, sizes: Ints, names: list[str], shared_ids: str | None
) -> tuple[Purchases, Mask]:
    """The purchases with notes on the orders in several files, and which are no copies."""
    ends = np.cumsum(sizes)[sizes > 0]
    cuts = np.intersect1d(whole.baskets[ends - sizes[sizes > 0]], whole.baskets[ends - 1])
    items = whole.spellings.mapped(name_key).codes
    is_kept, overlap = without_copies(whole.baskets, items, sizes, cuts)
    left_out, remarks = overlap.left_out(), overlap.remarks(names, shared_ids)
    return replace(
        whole, left_out=whole.left_out + left_out, remarks=whole.remarks + remarks
    ), is_kept
