"""The steps of `hide`, with the counting, editing, shuffling and checking done on Spark."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from veilmine.hiding import shared_file
from veilmine.hiding.assessment import Snapshot, assess, require_sound
from veilmine.hiding.history import History
from veilmine.hiding.keys import Draws
from veilmine.hiding.methods.published import fsr_victims
from veilmine.hiding.methods.registry import exceeded_ceilings, nothing_left
from veilmine.hiding.mined_patterns import ItemsetTree, MinedPatterns
from veilmine.hiding.records import PrivateRecords
from veilmine.hiding.request import HidingRequest
from veilmine.hiding.spark.loading import load
from veilmine.hiding.spark.sales import DistributedSales, shuffled_blocks
from veilmine.hiding.summary import HidingReport
from veilmine.hiding.targets import Items, Targets, Thresholds
from veilmine.sales.reader import SalesFile
from veilmine_common.errors import InputError
from veilmine_common.files import staged
from veilmine_common.patterns import Task
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.spark import plan
from veilmine_common.spark.session import open_spark


def hide_on_spark(
    source: SalesFile,
    request: HidingRequest,
    records: PrivateRecords,
    master: str,
    output: Path,
    on_progress: OnProgress,
) -> HidingReport:
    if source.keep:
        raise InputError("--spark writes no other columns. Leave out --keep.")
    with ExitStack() as cleanup:
        spark = cleanup.enter_context(open_spark(master, partial(on_progress, Stage.READING, 0, 0)))
        original, names, notes = load(source, spark, cleanup, on_progress)
        assert request.support
        thresholds = Thresholds(request.support, request.min_confidence)
        targets, key = Targets.resolve(request.secrets, names, thresholds), records.key()
        draws = Draws(key, names, request.margin)
        before = Snapshot(original, _mined(original, targets, on_progress))

        edited, mined, patterns = original, before.mined, set(targets.patterns)
        all_victims: list[tuple[Items, int]] = []
        while ceilings := exceeded_ceilings(edited, mined, patterns, targets, draws):
            victims = fsr_victims(ceilings, edited.item_counts())
            edited, all_victims = edited.without(victims), all_victims + victims
            mined = _mined(edited, targets, on_progress)
        if not len(edited):
            raise nothing_left()
        fingerprints, edits = original.as_recorded(key, draws.word_of_item, all_victims)
        history = History(fingerprints, records.releases(), None)
        history.require_hidden_edits(
            edits, "Otherwise leave out --spark, which cannot repeat another release's edits."
        )

        with staged(output) as draft:
            blocks = shuffled_blocks(edited, draws.word_of_item, key.derived("order"), on_progress)
            shared_file.write_blocks(blocks, names, draft)
            read_back, read_names, _ = load(
                shared_file.as_sales(draft), spark, cleanup, on_progress
            )
            renumber = partial(shared_file.renumbered, shared_file.positions(read_names, names))
            read_back = DistributedSales(read_back.blocks.map(renumber), len(names), on_progress)
            after = Snapshot(read_back, _mined(read_back, targets, on_progress))
            none = np.zeros(len(names), dtype=np.int64)
            report = assess("fsr", before, after, none, none, targets)
            require_sound(report, read_back, edited)
            forced = {victim for _, victim in all_victims}
            records.add(history.release(edits, forced, history.links[:0]), draft, output.name)
    return replace(report, notes=notes)


def _mined(sales: DistributedSales, targets: Targets, on_progress: OnProgress) -> MinedPatterns:
    def mine(task: Task) -> ItemsetTree:
        counts = sales.item_counts()
        tree = plan.find_itemsets(sales.blocks, counts, len(sales), task, on_progress)
        return ItemsetTree(tree, plan.frequent_labels(counts, task.min_count))

    return MinedPatterns(mine, len(sales), sales.item_count, targets, on_progress)
