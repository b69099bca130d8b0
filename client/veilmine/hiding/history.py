"""How some sales overlap the owner's earlier releases, and which edits must be repeated in them.

Two releases show their edits wherever they differ. Baskets are matched as a recipient would match
them: by their items and kept cells. Equal baskets of two periods therefore match by coincidence.
Their edits are repeated too, which does no harm, but only a real overlap bars further edits.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilmine.hiding.fingerprints import told_apart
from veilmine.hiding.owner_key import OwnerKey
from veilmine.hiding.releases import Release
from veilmine.hiding.sales import Edits, Purchases
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Mask, Words

# If this share of one file's baskets is in the other, a recipient can line up even common ones.
_NESTED, _SAME = 0.9, 0.99
# Otherwise those with more copies than this differ too much by sampling for an edit to show.
_MOST_COPIES = 3
# So many matches beyond coincidence show that the periods overlap.
_EVIDENT = 5
_FEW = 0.05


@dataclass(frozen=True, eq=False)
class Identities:
    """The keyed words that stand for a file's baskets, items and kept columns in a record."""

    key: OwnerKey
    # For each basket: a word for its items and kept cells, the same made unique, and its size.
    fingerprints: Words
    baskets: Words
    lengths: Ints
    # For each basket, a word for its items alone.
    item_sums: Words
    items: Words
    columns: Words

    @cached_property
    def contents(self) -> Words:
        is_plain = not len(self.columns)
        return self.baskets if is_plain else told_apart(self.key.derived("baskets"), self.item_sums)

    def release(self, edits: Edits, forced: Iterable[int]) -> Release:
        removed, moved, invented = (
            np.column_stack((self.baskets[baskets], self.items[items])) for baskets, items in edits
        )
        contents = self.contents if len(self.columns) else self.baskets[:0]
        of_forced, mark = self.items[sorted(forced)], self.key.words(["mark"])
        return Release(
            self.baskets, contents, removed, moved, invented, of_forced, self.columns, mark
        )


@dataclass(frozen=True, eq=False)
class Overlap:
    """One earlier release, in terms of the present baskets and items."""

    id: str
    label: str
    basket_count: int
    matched: Mask
    # The matched baskets in which a comparison would show a difference.
    settled: Mask
    edits: Edits
    forced: Ints


class History:
    """The edits of all the earlier releases. Those of `after` come first, if it is given."""

    def __init__(self, own: Identities, releases: Iterable[Release], after: Release | None) -> None:
        self.after = _overlap(own, after, is_named=True) if after else None
        others = (
            _overlap(own, each, is_named=False)
            for each in releases
            if not (after and each.id == after.id)
        )
        overlaps = [each for each in (self.after, *others) if each and each.matched.any()]
        self.overlaps, size = overlaps, len(own.baskets)
        self.matched, self.settled = np.zeros((2, size), dtype=np.bool_)
        for overlap in overlaps:
            self.matched |= overlap.matched
            self.settled |= overlap.settled
        # A very small overlap looks like coincidence. Sparing a few baskets slants no sample.
        self.spared = self.settled
        if (self.matched & ~self.settled).any():
            is_rare = self.matched & ~self.settled & (_copies(own.fingerprints) <= _MOST_COPIES)
            self.spared = self.settled | (is_rare & (is_rare.mean() <= _FEW))
        self.forced = {item for each in overlaps for item in each.forced.tolist()}

        # In each basket the release with the most edits is followed. In a chain that is the last.
        most, followed = np.full(size, -1), np.zeros(size, dtype=np.int64)
        for number, overlap in enumerate(overlaps):
            edited = np.append(overlap.edits.removed[0], overlap.edits.invented[0])
            counts = np.bincount(edited, minlength=size)
            counts += (overlap.settled.astype(np.int64) << 32) + ((overlap is self.after) << 40)
            is_better = overlap.matched & (counts > most)
            most[is_better], followed[is_better] = counts[is_better], number
        self.edits = Edits(
            *(
                _joined(
                    _where(each.edits[kind], followed == number)
                    for number, each in enumerate(overlaps)
                )
                for kind in range(len(Edits._fields))
            )
        )

    def require_hidden_edits(self, edits: Edits, advice: str = "") -> None:
        """Refuse a release that would differ from an earlier one, unless `after` accepts that.

        It must have each one's edits. A further edit is allowed where a later release made it.
        """
        if self.after:
            return
        own, repeated = _words(edits), _words(self.edits)
        new = np.setdiff1d(own, repeated) >> 32
        shown = {
            overlap: int(overlap.settled[new].sum())
            + int(overlap.settled[np.setdiff1d(_words(overlap.edits), own) >> 32].sum())
            for overlap in self.overlaps
        }
        if exposing := [overlap for overlap, count in shown.items() if count]:
            worst = max(exposing, key=lambda each: (shown[each], len(each.edits.removed[0])))
            forget = " ".join(f"--forget {each}" for each in sorted({one.id for one in exposing}))
            raise InputError(
                f"{' and '.join(each.label for each in exposing)} came from some of the same "
                f"sales, and a comparison would show {shown[worst]:,} of the edits, so no file was "
                f"written. If nobody was given {'that' if len(exposing) == 1 else 'those'}, add "
                f"{forget}. {advice or f'To share both all the same, add --after {worst.id}.'}"
            )


def _overlap(own: Identities, release: Release, is_named: bool) -> Overlap:
    has_same_columns = np.array_equal(release.columns, own.columns)
    if is_named and not has_same_columns:
        raise _incomparable(release, "with other columns", "Give the same --keep as then")
    positions = _positions(release.baskets, own.baskets)
    matched = positions >= 0
    if is_named and not matched.any():
        raise InputError(
            f"No basket of {release.label} is in these sales. If they do overlap, spell the items "
            "and the kept columns as then, dates too; if not, leave out --after."
        )
    settled = matched.copy()
    if not is_named and matched.sum() < _NESTED * min(len(matched), len(release.baskets)):
        copies = _copies(own.fingerprints)
        settled = _beyond_coincidence(matched, copies, own.lengths, len(release.baskets))
        if settled.sum() >= _EVIDENT:
            settled = matched & (copies <= _MOST_COPIES)
    if len(own.columns) or len(release.columns):
        _match_by_items(own, release, positions, settled)
    matched = positions >= 0

    own_of_theirs = np.full(len(release.baskets), -1)
    own_of_theirs[positions[matched]] = np.flatnonzero(matched)
    located = []
    for edits in (release.removed, release.moved, release.invented):
        baskets = own_of_theirs[_positions(release.baskets, edits[:, 0])]
        items = _positions(own.items, edits[:, 1])
        is_here = (baskets >= 0) & (items >= 0)
        located.append((baskets[is_here], items[is_here]))
    if len(own.columns):
        # A purchase that stood alone would need cells, which would lead back to its basket.
        located[1] = _joined(())
    forced = _positions(own.items, release.forced)
    size, edits_here = len(release.baskets), Edits(*located)
    return Overlap(
        release.id, release.label, size, matched, settled, edits_here, forced[forced >= 0]
    )


def _match_by_items(own: Identities, release: Release, positions: Ints, settled: Mask) -> None:
    """Add the baskets whose cells differ but whose items give them away; or refuse, if many do."""
    size, copies = len(release.baskets), _copies(own.item_sums)
    contents = release.contents if len(release.columns) else release.baskets
    theirs = _positions(contents, own.contents) if len(contents) else np.full(len(copies), -1)
    alike = theirs >= 0
    if not len(contents) and release.sketch is not None:
        alike = np.isin(own.key.derived("sketch").scramble(own.item_sums), release.sketch)
    telling = _beyond_coincidence(alike, copies, own.lengths, size)
    if (positions < 0).all():
        is_same = len(contents) and alike.sum() >= _SAME * max(len(alike), size)
        if is_same or telling.sum() >= (_EVIDENT if len(contents) else 1):
            if np.array_equal(release.columns, own.columns):
                raise _incomparable(release, "with other cells", "Write the kept columns as then")
            raise _incomparable(release, "with other columns", "Give the same --keep as then")
    is_added = telling & (theirs >= 0) & (positions < 0) & ~np.isin(theirs, positions)
    positions[is_added], settled[is_added] = theirs[is_added], True


def _incomparable(release: Release, how: str, remedy: str) -> InputError:
    return InputError(
        f"{release.label} came from some of the same sales, {how}, and comparing the two would "
        f"show the edits. {remedy}. If nobody was given that file, add --forget {release.id}."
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


def _copies(fingerprints: Words) -> Ints:
    _, kinds, counts = np.unique(fingerprints, return_inverse=True, return_counts=True)
    return counts[kinds]


def _positions(words: Words, wanted: Words) -> Ints:
    """Where each wanted word is among these, or -1."""
    order = np.argsort(words, kind="stable")
    found = order.take(words[order].searchsorted(wanted), mode="clip")
    return np.where(words[found] == wanted, found, -1)


def _where(purchases: Purchases, is_wanted: Mask) -> Purchases:
    baskets, items = purchases
    return baskets[is_wanted[baskets]], items[is_wanted[baskets]]


def _joined(parts: Iterable[Purchases]) -> Purchases:
    nothing = np.empty(0, dtype=np.int64)
    baskets, items = map(np.concatenate, zip((nothing, nothing), *parts, strict=True))
    return baskets, items


def _words(edits: Edits) -> Ints:
    """One number for each change to a basket."""
    baskets, items = _joined((edits.removed, edits.invented))
    return baskets << 32 | items
