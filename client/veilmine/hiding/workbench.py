"""One sales file made ready for hiding: in a secret order, with an earlier release's edits."""

from pathlib import Path

import numpy as np

from veilmine.hiding.aims import Margins
from veilmine.hiding.brief import Brief
from veilmine.hiding.findings import Findings
from veilmine.hiding.fingerprints import digest_of, shuffled_order, sums_by_row, told_apart
from veilmine.hiding.kept_columns import KeptColumns, line_fingerprints
from veilmine.hiding.methods import Method, sanitise
from veilmine.hiding.owner_key import OwnerKey
from veilmine.hiding.releases import Release, positions_in
from veilmine.hiding.report import Comparison, by_name
from veilmine.hiding.sales import Purchases, Sales
from veilmine.hiding.sketches import sketch_of
from veilmine.hiding.targets import Items, Targets
from veilmine.hiding.telltales import refuse_telltales
from veilmine.reading.baskets import Baskets, Lines
from veilmine.reading.names import name_key, quoted
from veilmine_common.errors import InputError
from veilmine_common.progress import OnProgress
from veilmine_common.ragged import Ints, Ragged, Words


class Workbench:
    def __init__(
        self, baskets: Baskets, targets: Targets, key: OwnerKey, margin: bool, report: OnProgress
    ) -> None:
        self.names, self._key, self._order_key = baskets.items, key, key.derived("order")
        self._key_mark = key.words(["mark"])
        margins = Margins(key, self.names, margin)
        self._item_words = margins.word_of_item
        fingerprints = sums_by_row(baskets.contents, self._item_words)
        self._sketch = sketch_of(key, fingerprints)
        self._kept = baskets.lines and KeptColumns.vetted(baskets, baskets.lines)
        if self._kept:
            fingerprints = line_fingerprints(self._kept.lines, len(baskets), self._item_words, key)
        words = told_apart(key.derived("baskets"), fingerprints)
        order = np.argsort(words)
        self.basket_words, self._new_position = words[order], np.argsort(order).astype(np.int32)

        self.original = Sales(baskets.contents.reordered(order), len(self.names))
        self.findings = Findings.of(self.original, targets, report)
        if self._kept:
            of_items = (
                self.findings.shortest_rules_with(Items(targets.items)) if targets.items else []
            )
            lines = self._renumbered(self._kept.lines)
            refuse_telltales(lines, self.original, [*targets.patterns, *of_items], targets)
        self._start, self._findings_at_start = self.original, self.findings
        self._earlier: Release | None = None
        settled = np.zeros(len(baskets), dtype=np.bool_)
        self.brief = Brief(targets, margins, settled, digest_of(key, fingerprints), report)

    def follow(self, earlier: Release, path: Path) -> None:
        """Start from the edits of an earlier release, in the baskets that it shares with this."""
        if not np.array_equal(earlier.key_mark, self._key_mark):
            raise InputError(f"{path} was written under another key. Restore that key first.")
        if not np.array_equal(earlier.columns, self._column_words()):
            raise InputError(
                f"{path} was written with other columns, and comparing the two would show the "
                "edits. Give the same --keep as then."
            )
        self.brief.settled[:] = np.isin(self.basket_words, earlier.baskets)
        if not self.brief.settled.any():
            raise InputError(
                f"No basket of {path} is in these sales. If they do overlap, spell the items and "
                "the kept columns as then, dates too; if not, leave out --after."
            )
        self._earlier, self._start = earlier, self.original.copy()
        self._start.remove_all(*self._located(earlier.removed))
        baskets, items = self._located(earlier.invented)
        for item in np.unique(items).tolist():
            self._start.add(item, baskets[items == item])
        self._findings_at_start = Findings.of(
            self._start, self.brief.targets, self.brief.on_progress
        )

    def sanitised(self, method: Method) -> Sales:
        method.check_fit(self.brief.targets)
        if method.invents and self._kept and self._kept.varying:
            raise InputError(
                f"--method {method.name} invents purchases, which would have no "
                f"{quoted(self._kept.varying[0])}. Do not keep that column, or use another method."
            )
        edited = self._start.copy()
        sanitise(edited, self._findings_at_start, method, self.brief)
        return edited

    def shuffled_lines(self, edited: Sales) -> Lines:
        contents = edited.contents()
        if not self._kept:
            contents = contents.without_empty_rows()
            order = shuffled_order(self._order_key, sums_by_row(contents, self._item_words))
            contents = contents.reordered(order)
            return Lines(contents.row_of_each_value(), contents.values, {})
        lines = self._lines_of(contents, self._kept)
        filled = np.flatnonzero(edited.lengths)
        fingerprints = line_fingerprints(lines, len(contents), self._item_words, self._key)[filled]
        fresh = np.zeros(len(contents), dtype=np.int32)
        fresh[filled[shuffled_order(self._order_key, fingerprints)]] = np.arange(len(filled))
        lines = Lines(fresh[lines.baskets], lines.items, lines.columns)
        # Repeated lines go by their texts, since the order in the export could tell.
        ranks = [
            np.unique(each.texts, return_inverse=True)[1][each.codes]
            for each in lines.columns.values()
        ]
        return lines.at(np.lexsort((*ranks, lines.items, lines.baskets)))

    def release(self, edited: Sales) -> Release:
        removed, invented = (
            np.column_stack((self.basket_words[baskets], self._item_words[items]))
            for baskets, items in _edits(self.original, edited)
        )
        columns = self._column_words()
        return Release(self.basket_words, removed, invented, columns, self._key_mark, self._sketch)

    def comparison(self, edited: Sales) -> Comparison | None:
        """What someone who has both this release and the earlier one would see."""
        if not self._earlier:
            return None
        baskets, items = map(np.concatenate, zip(*_edits(self._start, edited), strict=True))
        shown = np.bincount(items[self.brief.settled[baskets]], minlength=len(self.names))
        shared = int(self.brief.settled.sum())
        return Comparison(
            shared_baskets=shared,
            new_baskets=len(self.basket_words) - shared,
            dropped_baskets=len(self._earlier.baskets) - shared,
            repeated_edits=self._start.edit_count,
            visible_edits=by_name(shown, self.names),
        )

    def _lines_of(self, contents: Ragged, kept: KeptColumns) -> Lines:
        lines = self._renumbered(kept.lines)
        baskets = contents.row_of_each_value()
        if kept.varying:
            return lines.at(
                np.isin(_pairs(lines.baskets, lines.items), _pairs(baskets, contents.values))
            )
        any_line = np.zeros(len(contents), dtype=np.int32)
        any_line[lines.baskets] = np.arange(len(lines.baskets))
        return Lines(baskets, contents.values, lines.at(any_line[baskets]).columns)

    def _renumbered(self, lines: Lines) -> Lines:
        return Lines(self._new_position[lines.baskets], lines.items, lines.columns)

    def _located(self, edits: Words) -> Purchases:
        baskets = positions_in(self.basket_words, edits[:, 0])
        items = positions_in(self._item_words, edits[:, 1])
        is_here = (baskets >= 0) & (items >= 0)
        return baskets[is_here], items[is_here]

    def _column_words(self) -> Words:
        titles = self._kept.lines.columns if self._kept else ()
        return np.sort(self._key.derived("columns").words(map(name_key, titles)))


def _edits(before: Sales, after: Sales) -> tuple[Purchases, Purchases]:
    return before.purchases_not_in(after), after.purchases_not_in(before)


def _pairs(baskets: Ints, items: Ints) -> Ints:
    return baskets.astype(np.int64) << 32 | items
