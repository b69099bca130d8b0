"""Orders that are in more than one file: copies, continuations, or ids that start again."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veilmine.io.column import groups_of
from veilmine.phrasing import counted
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Mask, Ragged, tally


@dataclass(frozen=True, eq=False)
class Overlap:
    """Those found in separate shares of the baskets add up to that of the whole."""

    # For each file: its baskets, those that have other items elsewhere, and the first such place.
    baskets: Ints
    torn: Ints
    rival: Ints
    joined_baskets: int = 0
    copied_lines: int = 0

    def __add__(self, other: "Overlap") -> "Overlap":
        return Overlap(
            self.baskets + other.baskets,
            self.torn + other.torn,
            np.minimum(self.rival, other.rival),
            self.joined_baskets + other.joined_baskets,
            self.copied_lines + other.copied_lines,
        )

    def left_out(self) -> Counter[str]:
        return Counter({"of baskets that an earlier file has too": self.copied_lines})

    def remarks(self, files: Sequence[str], shared_ids: str | None) -> tuple[str, ...]:
        """Unless the owner said what a shared id means, ids that seem to restart are refused."""
        if shared_ids or not self.joined_baskets:
            return ()
        # A few orders are amended between two exports.
        if suspects := np.flatnonzero(100 * self.torn > self.baskets).tolist():
            first, second = sorted((suspects[0], int(self.rival[suspects[0]])))
            raise InputError(
                f"{files[first]} and {files[second]} have the same basket ids, with other items. "
                "If each file numbers its own baskets, add --shared-ids separate; if an id means "
                "one basket in all files, add --shared-ids same."
            )
        return (
            f"Joined the lines of {counted(self.joined_baskets, 'basket')} found in more than one "
            "file. If each file numbers its own baskets, add --shared-ids separate.",
        )


def without_copies(baskets: Ints, items: Ints, sizes: Ints, cuts: Ints) -> tuple[Mask, Overlap]:
    """Marks all lines but those of an order's later copies.

    `sizes` counts the lines of each file in turn. `cuts` are the baskets with which one file ends
    and another starts.
    """
    files = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    count = int(baskets.max(initial=-1)) + 1
    homes = Ragged.from_pairs(baskets, files, count)
    is_shared = homes.lengths() > 1
    lines = np.flatnonzero(is_shared[baskets])
    baskets, items, files = baskets[lines], items[lines], files[lines]

    def distinct(values: Ints) -> Ints:
        return Ragged.from_pairs(baskets, values, count).lengths()

    is_copy = distinct(groups_of([items, files])) == distinct(items) * homes.lengths()
    is_kept = np.ones(sizes.sum(), dtype=np.bool_)
    is_kept[lines] = ~is_copy[baskets] | (files == homes.values[homes.starts[baskets]])
    differing = np.flatnonzero(is_shared & ~is_copy)
    torn = homes.reordered(np.setdiff1d(differing, cuts))
    return is_kept, Overlap(
        tally(homes.values, len(sizes)),
        tally(torn.values, len(sizes)),
        _rivals(torn, len(sizes)),
        len(differing),
        int(np.count_nonzero(~is_kept)),
    )


def _rivals(homes: Ragged, file_count: int) -> Ints:
    starts = homes.starts[homes.row_of_each_value()]
    others = homes.values[starts + (homes.values[starts] == homes.values)]
    rivals = np.full(file_count, file_count)
    np.minimum.at(rivals, homes.values, others)
    return rivals
