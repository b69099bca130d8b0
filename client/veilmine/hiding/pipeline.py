"""One sales file made ready for hiding: in a secret order, with the earlier releases' edits."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from veilmine.hiding.assessment import Snapshot, assess
from veilmine.hiding.history import Fingerprints, History
from veilmine.hiding.kept_columns import KeptColumns, line_fingerprints, refuse_marker_values
from veilmine.hiding.keys import (
    Draws,
    OwnerKey,
    digest_of,
    shuffled_order,
    sums_by_row,
    unique_tags,
)
from veilmine.hiding.links import is_splitting_safer, links_of_secrets
from veilmine.hiding.methods.inputs import MethodInputs
from veilmine.hiding.methods.registry import METHODS, SPLIT_OR_REMOVE, Edited, Method, sanitise
from veilmine.hiding.methods.to_chance import added_counts
from veilmine.hiding.mined_patterns import MinedPatterns
from veilmine.hiding.recipient import with_sightings
from veilmine.hiding.records import ReleaseRecord
from veilmine.hiding.sales import Sales, packed
from veilmine.hiding.summary import HidingReport, ReleaseComparison, by_name
from veilmine.hiding.targets import Items, Targets
from veilmine.io.column import looked_up, stable_order
from veilmine.io.names import name_key, quoted
from veilmine.sales.baskets import Baskets, Lines
from veilmine_common.errors import InputError
from veilmine_common.progress import OnProgress
from veilmine_common.ragged import Ragged, tally


class Workbench:
    def __init__(
        self, baskets: Baskets, targets: Targets, key: OwnerKey, margin: bool, report: OnProgress
    ) -> None:
        self.names, self._key, self._order_key = baskets.items, key, key.derived("order")
        draws = Draws(key, self.names, margin)
        self._item_words = draws.word_of_item
        fingerprints = item_sums = sums_by_row(baskets.contents, self._item_words)
        self._kept = baskets.lines and KeptColumns.vetted(baskets, baskets.lines)
        if self._kept:
            fingerprints = line_fingerprints(self._kept.lines, len(baskets), self._item_words, key)
        words = unique_tags(key.derived("baskets"), fingerprints)
        order = np.argsort(words)
        self._new_position = np.argsort(order).astype(np.int32)

        self.original = Sales(baskets.contents.reordered(order), len(self.names))
        titles = self._kept.lines.columns if self._kept else ()
        self._fingerprints = Fingerprints(
            key,
            fingerprints[order],
            item_sums[order],
            self.original.lengths,
            self._item_words,
            np.sort(key.derived("columns").keyed_hashes(map(name_key, titles))),
        )
        self._mined = MinedPatterns.of(self.original, targets, report)
        # A result too large to check is refused before any work is spent on it.
        _ = self._mined.rules
        if self._kept:
            of_items = (
                self._mined.shortest_rules_with(Items(targets.items)) if targets.items else []
            )
            lines = self._renumbered(self._kept.lines)
            refuse_marker_values(lines, self.original, [*targets.patterns, *of_items], targets)
        self._start, self._mined_at_start = self.original, self._mined
        self._history = History(self._fingerprints, (), None)
        none, seed = self._history.settled, digest_of(key, fingerprints)
        self._inputs = MethodInputs(
            targets, draws, none, none, none, self._history.links, self.original, seed, report
        )

    def follow(self, releases: Iterable[ReleaseRecord], after: ReleaseRecord | None) -> History:
        """Start from the earlier releases' edits, in the baskets that they share with this one."""
        history = self._history = History(self._fingerprints, releases, after)
        removed, moved, (baskets, items) = history.edits
        start = self.original.copy()
        is_moved = np.isin(packed(*removed), packed(*moved))
        start.remove_all(removed[0][~is_moved], removed[1][~is_moved])
        start.split_off(*moved)
        for item in np.unique(items).tolist():
            start.add(item, baskets[items == item])
        masks = history.spared, history.matched, history.known
        settled, matched, known = (np.append(mask, mask[moved[0]]) for mask in masks)
        inputs = self._inputs = replace(
            self._inputs, settled=settled, matched=matched, known=known, earlier_links=history.links
        )
        if start.edit_count:
            self._start = start
            self._mined_at_start = MinedPatterns.of(start, inputs.targets, inputs.on_progress)
        return history

    def sanitised(self, method: Method) -> Edited:
        targets = self._inputs.targets
        method.check_fit(targets)
        if method.invents and self._kept and self._kept.varying:
            raise InputError(
                f"--method {method.name} invents purchases, which would have no "
                f"{quoted(self._kept.varying[0])}. Do not keep that column, or use another method."
            )
        if method.hides_links:
            targets = replace(targets, links=links_of_secrets(targets, self._start))
        if method is SPLIT_OR_REMOVE:
            method = METHODS["split" if is_splitting_safer(targets, self.original) else "remove"]
        inputs = replace(self._inputs, targets=targets)
        if not method.hides_links:
            # These methods keep no fair sample, so they can spare all that may be shared.
            inputs = replace(inputs, settled=inputs.matched)
        mined = self._mined_at_start.under(targets)
        edited = sanitise(self._start.copy(), mined, method, inputs)
        return edited._replace(forced=edited.forced | self._history.forced)

    def release(self, edited: Edited) -> ReleaseRecord:
        links = np.empty((0, 4), dtype=np.uint64)
        if edited.targets.links and not self._inputs.known.all():
            links = added_counts(replace(self._inputs, targets=edited.targets), edited.sales)
        return self._history.release(edited.sales.edits_since(self.original), edited.forced, links)

    def assess(self, edited: Edited, read_back: Sales) -> HidingReport:
        """What a recipient of `read_back` would find, beside what the original would have shown."""
        targets, edits = edited.targets, edited.sales.edits_since(self.original)
        before = Snapshot(self.original, self._mined.under(targets))
        after = Snapshot(read_back, MinedPatterns.of(read_back, targets, self._inputs.on_progress))
        moved, invented = (tally(items, len(self.names)) for _, items in edits[1:])
        report = assess(edited.method.name, before, after, moved, invented, targets)
        if targets.links:
            report = with_sightings(
                report, self.original, read_back, targets, edited.forced, edited.thinned
            )
        return replace(report, comparison=self._comparison(edited.sales))

    def shuffled_lines(self, edited: Sales) -> Lines:
        contents = edited.contents()
        if not self._kept:
            contents = contents.without_empty_rows()
            order = shuffled_order(self._order_key, sums_by_row(contents, self._item_words))
            contents = contents.reordered(order)
            return Lines(contents.row_of_each_value(), contents.values, {})
        lines = self._lines_of(edited, contents, self._kept)
        filled = np.flatnonzero(edited.lengths)
        fingerprints = line_fingerprints(lines, len(contents), self._item_words, self._key)[filled]
        fresh = np.zeros(len(contents), dtype=np.int32)
        fresh[filled[shuffled_order(self._order_key, fingerprints)]] = np.arange(len(filled))
        lines = Lines(looked_up(fresh, lines.baskets), lines.items, lines.columns)
        # Repeated lines go by their texts, since the order in the export could tell.
        ranks = [
            looked_up(np.unique(each.texts, return_inverse=True)[1].astype(np.int32), each.codes)
            for each in lines.columns.values()
        ]
        return lines.at(stable_order([lines.baskets, lines.items, *ranks[::-1]]))

    def _comparison(self, edited: Sales) -> ReleaseComparison | None:
        """What someone who has both this release and the earlier ones would see."""
        history = self._history
        if not history.overlaps:
            return None
        removed, _, invented = edited.edits_since(self._start)
        baskets, items = map(np.concatenate, zip(removed, invented, strict=True))
        is_shown = history.settled.take(baskets, mode="clip") & (baskets < len(history.settled))
        shown = tally(items[is_shown], len(self.names))
        closest = history.after or max(history.overlaps, key=lambda each: int(each.matched.sum()))
        shared = int(history.matched.sum())
        return ReleaseComparison(
            shared_baskets=shared,
            new_baskets=len(history.matched) - shared,
            dropped_baskets=len(closest.release.baskets) - int(closest.matched.sum()),
            repeated_edits=self._start.edit_count,
            visible_edits=by_name(shown, self.names),
            releases={each.release.id: each.release.label for each in history.overlaps},
        )

    def _lines_of(self, edited: Sales, contents: Ragged, kept: KeptColumns) -> Lines:
        lines = self._renumbered(kept.lines)
        if kept.varying:
            near = np.flatnonzero(looked_up(edited.has_lost, lines.baskets))
            removed = packed(*self.original.purchases_not_in(edited))
            is_kept = np.ones(len(lines.items), dtype=np.bool_)
            is_kept[near] = ~np.isin(packed(lines.baskets[near], lines.items[near]), removed)
            return lines.at(is_kept)
        baskets = contents.row_of_each_value()
        any_line = np.zeros(len(contents), dtype=np.int32)
        any_line[lines.baskets] = np.arange(len(lines.baskets))
        return Lines(baskets, contents.values, lines.at(any_line[baskets]).columns)

    def _renumbered(self, lines: Lines) -> Lines:
        return Lines(looked_up(self._new_position, lines.baskets), lines.items, lines.columns)
