"""How some sales overlap the owner's earlier releases, and which edits must be repeated in them.

Two releases show their edits wherever they differ. Baskets are matched as a recipient would match
them: by their kind, which is their items and kept cells. Each released basket has a lasting id.

- If a release plainly overlaps these sales, they take over its baskets' ids, and with those its
  edits. Equal baskets of separate periods keep separate ids, so that parts add up to their whole.
- Otherwise equal baskets may be coincidence or a very small overlap. The rare ones get the same
  edits, which does no harm, and keep ids of their own.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from veilmine.hiding import keys
from veilmine.hiding.editable_sales import EditableSales, Edits, PurchaseArrays
from veilmine.hiding.records import ReleaseRecord
from veilmine.hiding.summary import ReleaseComparison, by_name
from veilmine.io.grouping import positions_among
from veilmine.parameters import parameters
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Mask, Words, occurrences, pair_keys, tally

# If this share of one file's baskets is in the other, a recipient can line up even common ones.
_NESTED = 0.98
# Otherwise those with more copies than this differ too much by sampling for an edit to show.
_MOST_COPIES = 3
# Periods plainly overlap if so many baskets without a copy, and this share, match beyond chance.
_EVIDENT, _EVIDENT_SHARE = 10, 0.05
# With other cells, a smaller overlap is followed by the baskets' items and not refused.
_INCOMPARABLE_SHARE = 0.25
# Matches that may be coincidence are spared if they are at most this share of the baskets.
_FEW = 0.05


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """The keyed words that stand for a file's baskets, items and kept columns."""

    key: keys.OwnerKey
    # For each basket: a word for its items and kept cells, one for its items alone, and its size.
    basket_hashes: Words
    item_sums: Words
    lengths: Ints
    items: Words
    columns: Words

    @cached_property
    def kinds(self) -> "_Kinds":
        return _Kinds.of(keys.basket_kinds(self.key, self.basket_hashes))

    @cached_property
    def contents(self) -> "_Kinds":
        return _Kinds.of(keys.basket_kinds(self.key, self.item_sums))


class _Kinds(NamedTuple):
    """For each basket: its kind's word, how many have that, and which of them it is."""

    words: Words
    copies: Ints
    occurrences: Ints

    @classmethod
    def of(cls, words: Words) -> "_Kinds":
        _, numbers, counts = np.unique(words, return_inverse=True, return_counts=True)
        return cls(words, counts[numbers], occurrences(words))

    def among(self, words: Words) -> Ints:
        """For each basket, the place of the same occurrence of its kind among these, or -1."""
        order = np.argsort(words, kind="stable")
        places = words[order].searchsorted(self.words) + self.occurrences
        found = order.take(places, mode="clip")
        return np.where((places < len(words)) & (words[found] == self.words), found, -1)


@dataclass(frozen=True, eq=False)
class ReleaseOverlap:
    """One earlier release, in terms of the present baskets and items."""

    release: ReleaseRecord
    # For each basket, its place in the release, or -1.
    places: Ints
    # The matched baskets in which a comparison would show a difference.
    shows_edits: Mask
    # Whether the two plainly overlap, and whether one lies nearly whole within the other.
    is_evident: bool
    is_nested: bool

    @property
    def matched(self) -> Mask:
        return self.places >= 0

    @property
    def dropped_baskets(self) -> int:
        """How many of the release's baskets have no match here."""
        return len(self.release.baskets) - int(self.matched.sum())

    def edits(self, own: Fingerprints) -> Edits:
        """The release's edits in the matched baskets."""
        release, matched = self.release, self.matched
        own_of_theirs = np.full(len(release.baskets), -1)
        own_of_theirs[self.places[matched]] = np.flatnonzero(matched)
        located = []
        for edits in (release.removed, release.moved, release.invented):
            baskets = own_of_theirs[positions_among(release.baskets, edits[:, 0])]
            items = positions_among(own.items, edits[:, 1])
            is_here = (baskets >= 0) & (items >= 0)
            located.append((baskets[is_here], items[is_here]))
        if len(own.columns):
            # A purchase that stood alone would need cells, which would lead back to its basket.
            located[1] = _joined(())
        return Edits(*located)


class History:
    """The edits of all the earlier releases. Those of `after` come first, if it is given."""

    def __init__(
        self, own: Fingerprints, releases: Iterable[ReleaseRecord], after: ReleaseRecord | None
    ) -> None:
        self._own, size = own, len(own.basket_hashes)
        others = [each for each in releases if not (after and each.id == after.id)]
        every = [_by_kind(own, each, each is after) for each in (*filter(None, [after]), *others)]
        self._taken_ids = _ids_to_take(own, every)
        # The baskets that plainly are in an earlier release.
        self.surely_released: Mask = self._taken_ids != 0
        is_copied = ~self.surely_released & _are_rare(own, [each.release for each in every])
        every = [_by_id(each, self._taken_ids, is_copied, own) for each in every]
        is_free = ~np.logical_or.reduce([self.surely_released, *(each.matched for each in every)])
        every = [_by_items(each, own, is_free) for each in every]

        self.after = every[0] if after else None
        self.overlaps = [each for each in every if each.matched.any()]
        self._edits = [each.edits(own) for each in self.overlaps]
        # The baskets that any release matches, and those in which a new edit would show.
        self.matched, self.shows_edits = np.zeros((2, size), dtype=np.bool_)
        for overlap in self.overlaps:
            self.matched |= overlap.matched
            self.shows_edits |= overlap.shows_edits
        # A very small overlap looks like coincidence. Sparing a few baskets slants no sample.
        is_doubtful = self.matched & ~self.shows_edits & ~self.surely_released
        self.reserved = self.shows_edits | (is_doubtful & (is_doubtful.mean() <= _FEW))
        forced = (positions_among(own.items, each.release.forced) for each in self.overlaps)
        self.forced = {item for items in forced for item in items.tolist()} - {-1}
        # The counts of hidden links that all the releases recorded.
        self.links = np.concatenate(
            [np.empty((0, 4), np.uint64), *(each.release.links for each in every)]
        )
        self.edits = self._to_repeat()

    def record(self, edits: Edits, forced: Iterable[int], links: Words) -> ReleaseRecord:
        """The record of these sales, with these edits."""
        own = self._own
        fresh = keys.fresh_ids(own.key, own.kinds.words, own.kinds.occurrences)
        ids = np.where(self.surely_released, self._taken_ids, fresh)
        removed, moved, invented = (
            np.column_stack((ids[baskets], own.items[items])) for baskets, items in edits
        )
        return ReleaseRecord(
            baskets=ids,
            kinds=own.kinds.words,
            contents=own.contents.words if len(own.columns) else ids[:0],
            removed=removed,
            moved=moved,
            invented=invented,
            forced=own.items[sorted(forced)],
            links=links,
            columns=own.columns,
            key_mark=own.key.mark(),
        )

    def require_hidden_edits(self, edits: Edits, advice: str = "") -> None:
        """Refuse a release that would differ from an earlier one, unless `after` accepts that.

        It must have each one's edits. A further edit is allowed where a later release made it.
        """
        if self.after:
            return
        own = _packed(edits)
        new = np.setdiff1d(own, _packed(self.edits)) >> 32
        shown = {
            overlap.release: int(overlap.shows_edits[new].sum())
            + int(overlap.shows_edits[np.setdiff1d(_packed(theirs), own) >> 32].sum())
            for overlap, theirs in zip(self.overlaps, self._edits, strict=True)
        }
        if exposing := [release for release, count in shown.items() if count]:
            worst = max(exposing, key=lambda each: (shown[each], len(each.removed)))
            forget = parameters(forget=sorted({each.id for each in exposing}))
            advice = advice or f"To share both all the same, add {parameters(after=worst.id)}."
            raise InputError(
                f"{' and '.join(each.label for each in exposing)} came from some of the same "
                f"sales, and a comparison would show {shown[worst]:,} of the edits, so no file was "
                f"written. If nobody was given {'that' if len(exposing) == 1 else 'those'}, add "
                f"{forget}. {advice}"
            )

    def comparison(
        self, start: EditableSales, edited: EditableSales, names: Sequence[str]
    ) -> ReleaseComparison | None:
        """What a holder of this and the earlier releases would see. `start` has their edits."""
        if not self.overlaps:
            return None
        removed, _, invented = edited.edits_since(start)
        baskets, items = _joined((removed, invented))
        is_shown = self.shows_edits.take(baskets, mode="clip") & (baskets < len(self.shows_edits))
        closest = self.after or max(self.overlaps, key=lambda each: int(each.matched.sum()))
        shared = int(self.matched.sum())
        return ReleaseComparison(
            shared_baskets=shared,
            new_baskets=len(self.matched) - shared,
            dropped_baskets=closest.dropped_baskets,
            repeated_edits=start.edit_count,
            visible_edits=by_name(tally(items[is_shown], len(names)), names),
            releases={each.release.id: each.release.label for each in self.overlaps},
        )

    def _to_repeat(self) -> Edits:
        """In each basket, the edits of the release with the most. In a chain that is the last."""
        size = len(self.surely_released)
        most, followed = np.full(size, -1), np.zeros(size, dtype=np.int64)
        for number, (overlap, edits) in enumerate(zip(self.overlaps, self._edits, strict=True)):
            counts = np.bincount(np.append(edits.removed[0], edits.invented[0]), minlength=size)
            # Of coincidences, the one with the most would be an ever more edited one.
            counts *= overlap.is_evident | overlap.shows_edits
            counts += (overlap.shows_edits.astype(np.int64) << 32) + ((overlap is self.after) << 40)
            is_better = overlap.matched & (counts > most)
            most[is_better], followed[is_better] = counts[is_better], number
        return Edits(
            *(
                _joined(_where(each[kind], followed == at) for at, each in enumerate(self._edits))
                for kind in range(len(Edits._fields))
            )
        )


def _by_kind(own: Fingerprints, release: ReleaseRecord, is_named: bool) -> ReleaseOverlap:
    """The overlap when equal baskets are matched in their order, which tells how large it is."""
    if is_named and not np.array_equal(release.columns, own.columns):
        raise _incomparable(release, "with other columns", "Give the same `keep=` as then")
    if not len(release.kinds):
        release = _with_kinds(release, own)
    places = own.kinds.among(release.kinds)
    matched, size = places >= 0, len(release.baskets)
    if is_named and not matched.any():
        raise InputError(
            f"No basket of {release.label} is in these sales. If they do overlap, spell the items "
            "and the kept columns as then, dates too; if not, leave out `after=`."
        )
    telling = _beyond_coincidence(matched, own.kinds.copies, own.lengths, size)
    is_nested = is_named or bool(matched.sum() >= _NESTED * min(len(matched), size))
    is_evident = is_nested or _are_many(telling, own.kinds.copies, size, _EVIDENT_SHARE)
    return ReleaseOverlap(release, places, telling, is_evident, is_nested)


def _with_kinds(release: ReleaseRecord, own: Fingerprints) -> ReleaseRecord:
    """A record of version 1 with the kinds of the present baskets, from which its ids follow."""
    ids = keys.basket_tags(own.key, own.basket_hashes)
    places = positions_among(ids, release.baskets)
    return replace(release, kinds=np.where(places >= 0, own.kinds.words[places], release.baskets))


def _ids_to_take(own: Fingerprints, overlaps: list[ReleaseOverlap]) -> Words:
    """For each basket, the id of an equal one in a release that plainly overlaps; or 0."""
    if not (evident := [each for each in overlaps if each.is_evident]):
        return np.zeros(len(own.basket_hashes), dtype=np.uint64)

    def ids_of(some: Iterable[ReleaseOverlap]) -> Words:
        return np.concatenate([own.basket_hashes[:0], *(each.release.baskets for each in some)])

    ids, firsts = np.unique(ids_of(evident), return_index=True)
    kinds = np.concatenate([each.release.kinds for each in evident])[firsts]
    # First those of releases that lie wholly within these sales, and last those of other periods.
    is_inside = np.isin(
        ids, ids_of(e for e in evident if e.matched.sum() >= _NESTED * len(e.release.baskets))
    )
    is_outside = np.isin(ids, ids_of(each for each in overlaps if not each.is_evident))
    order = np.lexsort((is_outside, ~is_inside))
    places = own.kinds.among(kinds[order])
    return np.where(places >= 0, ids[order][places], np.uint64(0))


def _are_rare(own: Fingerprints, releases: list[ReleaseRecord]) -> Mask:
    """The baskets whose match may well be no coincidence: with few copies, here and before."""
    if len(own.columns) or not releases:
        return np.ones(len(own.basket_hashes), dtype=np.bool_)
    firsts = np.unique(np.concatenate([each.baskets for each in releases]), return_index=True)[1]
    kinds, words = (
        np.sort(np.concatenate([each.kinds for each in releases])[firsts]),
        own.kinds.words,
    )
    before = kinds.searchsorted(words, side="right") - kinds.searchsorted(words)
    is_rare: Mask = np.maximum(own.kinds.copies, before) <= _MOST_COPIES
    return is_rare


def _by_id(
    overlap: ReleaseOverlap, ids: Words, is_copied: Mask, own: Fingerprints
) -> ReleaseOverlap:
    """The overlap by lasting ids if it is evident, and otherwise only in the rare baskets."""
    if not overlap.is_evident:
        places = np.where(is_copied, overlap.places, -1)
        return replace(overlap, places=places, shows_edits=overlap.shows_edits & is_copied)
    places = positions_among(overlap.release.baskets, ids)
    would_show = overlap.is_nested | (own.kinds.copies <= _MOST_COPIES)
    return replace(overlap, places=places, shows_edits=(places >= 0) & would_show)


def _by_items(overlap: ReleaseOverlap, own: Fingerprints, is_free: Mask) -> ReleaseOverlap:
    """Add the baskets whose cells differ but whose items give them away; or refuse, if many do."""
    release = overlap.release
    if not (len(own.columns) or len(release.columns)) or overlap.is_evident:
        return overlap
    size, copies = len(release.baskets), own.contents.copies
    places, alike = _with_equal_items(own, release)
    telling = _beyond_coincidence(alike, copies, own.lengths, size)
    share = _INCOMPARABLE_SHARE if (places >= 0).any() else 0
    is_same = alike.sum() >= _NESTED * max(len(alike), size)
    if is_same or _are_many(telling & ~overlap.matched, copies, size, share):
        if np.array_equal(release.columns, own.columns):
            raise _incomparable(release, "with other cells", "Write the kept columns as then")
        raise _incomparable(release, "with other columns", "Give the same `keep=` as then")
    is_added = telling & is_free & (places >= 0) & ~np.isin(places, overlap.places)
    return replace(overlap, places=np.where(is_added, places, overlap.places))


def _with_equal_items(own: Fingerprints, release: ReleaseRecord) -> tuple[Ints, Mask]:
    """Each basket's place in the release by its items alone, and whether it has its like there."""
    if release.sketch is None:
        places = own.contents.among(release.contents if len(release.columns) else release.kinds)
    elif not len(release.columns):
        ids = keys.basket_tags(own.key, own.item_sums)
        places = positions_among(release.baskets, ids)
    else:
        alike = np.isin(keys.sketch_words(own.key, own.item_sums), release.sketch)
        return np.full(len(alike), -1), alike
    return places, places >= 0


def _incomparable(release: ReleaseRecord, how: str, remedy: str) -> InputError:
    return InputError(
        f"{release.label} came from some of the same sales, {how}, and comparing the two would "
        f"show the edits. {remedy}. If nobody was given that file, add "
        f"{parameters(forget=release.id)}."
    )


def _beyond_coincidence(matched: Mask, copies: Ints, lengths: Ints, other_size: int) -> Mask:
    """The matched baskets without a copy, in the ranges of size where chance would match fewer.

    By Good and Turing's estimate, another sample of the same size holds as many of the baskets
    that occur once as there are baskets that occur twice.
    """
    bands = np.log2(np.maximum(lengths, 1)).astype(np.int64)
    is_single = matched & (copies == 1)
    found = np.bincount(bands, is_single)
    expected = np.bincount(bands, copies == 2) * other_size / len(matched)
    telling: Mask = is_single & (found > expected + 3 * np.sqrt(expected))[bands]
    return telling


def _are_many(telling: Mask, copies: Ints, other_size: int, share: float) -> bool:
    """Whether so many baskets match beyond chance that two periods plainly overlap."""
    singles = np.count_nonzero(copies == 1) * min(other_size / len(copies), 1)
    return bool(telling.sum() >= max(_EVIDENT, share * singles))


def _where(purchases: PurchaseArrays, is_wanted: Mask) -> PurchaseArrays:
    baskets, items = purchases
    return baskets[is_wanted[baskets]], items[is_wanted[baskets]]


def _joined(parts: Iterable[PurchaseArrays]) -> PurchaseArrays:
    nothing = np.empty(0, dtype=np.int64)
    baskets, items = map(np.concatenate, zip((nothing, nothing), *parts, strict=True))
    return baskets, items


def _packed(edits: Edits) -> Ints:
    """One number for each change to a basket."""
    return pair_keys(*_joined((edits.removed, edits.invented)))
