"""Hiding on one machine, from the baskets to a shared file that has passed its check.

1. Put the baskets in the working order, which follows from the owner's key and not from the file.
2. Mine them, and refuse kept columns that would give a secret away.
3. Repeat the edits of earlier releases, in the baskets that those share with this one.
4. Let a method edit the rest. Refuse edits that a comparison of releases would show.
5. Shuffle the baskets, and write a draft.
6. Read the draft back, and look for the secrets in it as a recipient would.
7. Record the release. Only then does the draft become the shared file.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from veilmine.hiding import keys
from veilmine.hiding.assessment import Snapshot, assess, require_sound
from veilmine.hiding.editable_sales import EditableSales
from veilmine.hiding.history import Fingerprints, History
from veilmine.hiding.kept_columns import KeptColumns, refuse_marker_values
from veilmine.hiding.links import is_splitting_safer, links_of_secrets
from veilmine.hiding.methods.inputs import MethodInputs
from veilmine.hiding.methods.registry import METHODS, SPLIT_OR_REMOVE, Method
from veilmine.hiding.methods.sanitise import Edited, sanitise
from veilmine.hiding.methods.to_chance import links_to_record
from veilmine.hiding.mined_patterns import MinedPatterns
from veilmine.hiding.recipient import with_sightings
from veilmine.hiding.records import PrivateRecords, ReleaseRecord
from veilmine.hiding.request import HidingRequest
from veilmine.hiding.shared_file import read_shared, shuffled_lines, write_shared
from veilmine.hiding.summary import HidingSummary
from veilmine.hiding.targets import Items, Targets
from veilmine.io.names import quoted
from veilmine.parameters import parameters
from veilmine.phrasing import counted
from veilmine.sales.baskets import Baskets
from veilmine_common.errors import HidingError, InputError, LimitError, VeilmineError
from veilmine_common.files import staged
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Words, tally

_WHY_CHOSEN = {
    "split": "which moves purchases in place of removing them",
    "remove": "since splitting would be easier to see in these sales",
}


@dataclass(frozen=True, eq=False)
class _Prepared:
    """The result of steps 1 to 3, from which any method can start."""

    key: keys.OwnerKey
    kept: KeptColumns | None
    history: History
    original: EditableSales
    mined_original: MinedPatterns
    # The original with the earlier releases' edits.
    start: EditableSales
    mined_start: MinedPatterns
    inputs: MethodInputs
    notes: tuple[str, ...]


def hide_locally(
    baskets: Baskets,
    request: HidingRequest,
    method: Method,
    records: PrivateRecords,
    output: Path,
    on_progress: OnProgress,
) -> HidingSummary:
    """Take all seven steps."""
    prepared = _prepare(baskets, request, records, records.releases(), on_progress)
    original, history = prepared.original, prepared.history
    edited = _edit(prepared, method)
    edits = edited.sales.edits_since(original)
    history.require_hidden_edits(edits)
    with staged(output) as draft:
        on_progress(Stage.WRITING, 0, 0)
        _write(prepared, edited.sales, draft)
        on_progress(Stage.CHECKING, 0, 0)
        read_back = read_shared(draft, baskets.items)
        summary = _assess(prepared, edited, read_back)
        require_sound(summary, read_back, edited.sales, history.overlaps)
        links = links_to_record(replace(prepared.inputs, targets=edited.targets), edited.sales)
        records.add(history.record(edits, edited.forced, links), draft, output.name)

    notes = list(summary.notes)
    if method is SPLIT_OR_REMOVE and edited.sales.edit_count > len(history.edits.removed[0]):
        notes.append(f"Chose {parameters(method=summary.method)}, {_WHY_CHOSEN[summary.method]}.")
    if history.after and (dropped := history.after.dropped_baskets):
        notes.append(
            f"Found no match for {counted(dropped, 'basket')} of {request.after}. If any is still "
            "here, with an item renamed or ignored or a kept cell rewritten, its edits can show."
        )
    return replace(summary, notes=tuple(notes))


def try_every_method(
    baskets: Baskets, request: HidingRequest, records: PrivateRecords, on_progress: OnProgress
) -> Iterator[tuple[str, HidingSummary | VeilmineError]]:
    """Each method's name, with its summary or its error. No draft is written or recorded."""
    prepared = _prepare(baskets, request, records, (), on_progress)
    for name, method in METHODS.items():
        try:
            request.require_thresholds_for(method)
            edited = _edit(prepared, method)
            summary = _assess(prepared, edited, edited.sales)
            require_sound(summary, edited.sales, edited.sales)
        except (InputError, HidingError, LimitError) as error:
            yield name, error
        else:
            yield name, summary


def _prepare(
    baskets: Baskets,
    request: HidingRequest,
    records: PrivateRecords,
    earlier: Iterable[ReleaseRecord],
    on_progress: OnProgress,
) -> _Prepared:
    """Steps 1 to 3."""
    targets, notes = request.targets_in(baskets, on_progress)
    key = records.key()
    draws = keys.Draws(key, baskets.items, request.margin)
    original, kept, fingerprints = _in_working_order(baskets, key, draws.word_of_item)

    mined = MinedPatterns.of(original, targets, on_progress)
    # A result too large to check is refused before any work is spent on it.
    _ = mined.rules
    if kept:
        of_items = mined.shortest_rules_with(Items(targets.items)) if targets.items else []
        refuse_marker_values(kept.lines, original, [*targets.patterns, *of_items], targets)

    after = records.release_of(request.after) if request.after else None
    history = History(fingerprints, earlier, after)
    start = original.with_edits(history.edits)
    mined_start = MinedPatterns.of(start, targets, on_progress) if start.edit_count else mined
    # A basket that was split off counts as the one that it came from does.
    reserved, matched, surely_released = (
        np.append(mask, mask[history.edits.moved[0]])
        for mask in (history.reserved, history.matched, history.surely_released)
    )
    seed = keys.digest_of(key, fingerprints.basket_hashes)
    inputs = MethodInputs(
        targets,
        draws,
        reserved,
        matched,
        surely_released,
        history.links,
        original,
        seed,
        on_progress,
    )
    notes = baskets.notes + notes
    return _Prepared(key, kept, history, original, mined, start, mined_start, inputs, notes)


def _in_working_order(
    baskets: Baskets, key: keys.OwnerKey, item_words: Words
) -> tuple[EditableSales, KeptColumns | None, Fingerprints]:
    basket_hashes = item_sums = baskets.contents.row_sums(item_words)
    kept = KeptColumns.vetted(baskets, baskets.lines) if baskets.lines else None
    if kept:
        basket_hashes = keys.line_fingerprints(key, kept.lines, len(baskets), item_words)
    order = np.argsort(keys.basket_tags(key, basket_hashes))
    sales = EditableSales(baskets.contents.reordered(order), len(baskets.items))
    columns = keys.column_words(key, kept.lines.columns if kept else ())
    fingerprints = Fingerprints(
        key, basket_hashes[order], item_sums[order], sales.lengths, item_words, columns
    )
    return sales, kept.reordered(order) if kept else None, fingerprints


def _edit(prepared: _Prepared, method: Method) -> Edited:
    """Step 4, on a copy of the sales."""
    inputs, targets = prepared.inputs, prepared.inputs.targets
    _require_suitable(method, targets, prepared.kept)
    if method.hides_links:
        targets = replace(targets, links=links_of_secrets(targets, prepared.start))
        inputs = replace(inputs, targets=targets)
    else:
        # These methods keep no fair sample, so they can spare all that may be shared.
        inputs = replace(inputs, reserved=inputs.matched)
    if method is SPLIT_OR_REMOVE:
        method = METHODS["split" if is_splitting_safer(targets, prepared.original) else "remove"]
    edited = sanitise(prepared.start.copy(), prepared.mined_start.under(targets), method, inputs)
    return edited._replace(forced=edited.forced | prepared.history.forced)


def _require_suitable(method: Method, targets: Targets, kept: KeptColumns | None) -> None:
    for pattern, secret in targets.patterns.items():
        if not pattern.antecedent and not method.takes_itemsets:
            raise InputError(
                f"{parameters(method=method.name)} hides only rules, and `{secret}` is an itemset. "
                "Name a rule, or use another method."
            )
        if len(pattern.whole) == 1 and not targets.thresholds.are_binding:
            raise InputError(
                f"`{secret}` is one product, which is no link. To hide all of its links, name it "
                "as an item (`veilmine hide --item`); to make it infrequent, give `min_support=` "
                "or `min_count=`."
            )
    if method.invents and kept and kept.varying:
        raise InputError(
            f"{parameters(method=method.name)} invents purchases, which would have no "
            f"{quoted(kept.varying[0])}. Do not keep that column, or use another method."
        )


def _write(prepared: _Prepared, edited: EditableSales, draft: Path) -> None:
    """Step 5."""
    key, kept, inputs = prepared.key, prepared.kept, prepared.inputs
    lines = kept.lines_after(prepared.original, edited) if kept else None
    shuffled = shuffled_lines(edited, lines, key, inputs.draws.word_of_item)
    write_shared([shuffled], inputs.targets.names, draft)


def _assess(prepared: _Prepared, edited: Edited, read_back: EditableSales) -> HidingSummary:
    """Step 6: what a recipient of `read_back` would find, beside what the original would show."""
    original, targets = prepared.original, edited.targets
    before = Snapshot(original, prepared.mined_original.under(targets))
    after = Snapshot(read_back, MinedPatterns.of(read_back, targets, prepared.inputs.on_progress))
    _, *others = edited.sales.edits_since(original)
    moved, invented = (tally(items, original.item_count) for _, items in others)
    summary = assess(edited.method.name, before, after, moved, invented, targets)
    if targets.links:
        summary = with_sightings(
            summary, original, read_back, targets, edited.forced, edited.thinned
        )
    comparison = prepared.history.comparison(prepared.start, edited.sales, targets.names)
    return replace(summary, comparison=comparison, notes=prepared.notes)
