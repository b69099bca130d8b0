"""The steps of `hiding.pipeline`, with the counting, editing, shuffling and checking on Spark."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from veilmine.hiding.assessment import Snapshot, assess, require_sound
from veilmine.hiding.history import History
from veilmine.hiding.keys import Draws, order_key
from veilmine.hiding.methods.published import fsr_victims
from veilmine.hiding.methods.sanitise import exceeded_ceilings, require_purchases
from veilmine.hiding.mined_patterns import ItemsetTree, MinedPatterns
from veilmine.hiding.records import PrivateRecords
from veilmine.hiding.request import HidingRequest
from veilmine.hiding.shared_file import item_finder, lines_of, write_shared
from veilmine.hiding.spark.loading import LoadedSales, load
from veilmine.hiding.spark.sales import DistributedSales, Victims
from veilmine.hiding.summary import HidingSummary
from veilmine.hiding.targets import Targets, Thresholds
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
) -> HidingSummary:
    """Write the bytes that `fsr` writes on one machine. No earlier release's edits are repeated."""
    if source.keep:
        raise InputError("`spark=` writes no other columns. Leave out `keep=`.")
    with ExitStack() as cleanup:
        spark = cleanup.enter_context(open_spark(master, partial(on_progress, Stage.READING, 0, 0)))
        original, names, notes = load(source, spark, cleanup, on_progress)
        assert request.support
        thresholds = Thresholds(request.support, request.min_confidence)
        targets, key = Targets.resolve(request.secrets, names, thresholds), records.key()
        draws = Draws(key, names, request.margin)
        before = Snapshot(original, _mined(original, targets))

        edited, victims = _sanitised(original, before.mined, targets, draws)
        fingerprints, edits = original.as_recorded(key, draws.word_of_item, victims)
        history = History(fingerprints, records.releases(), None)
        history.require_hidden_edits(
            edits, "Otherwise leave out `spark=`, which cannot repeat another release's edits."
        )

        with staged(output) as draft:
            blocks = edited.shuffled_blocks(order_key(key), draws.word_of_item)
            write_shared(map(lines_of, blocks), names, draft)
            written = SalesFile(
                draft, "lines", basket_column="basket", item_column="item", separator="comma"
            )
            read_back = _numbered_as(names, load(written, spark, cleanup, on_progress))
            after = Snapshot(read_back, _mined(read_back, targets))
            none = np.zeros(len(names), dtype=np.int64)
            summary = assess("fsr", before, after, none, none, targets)
            require_sound(summary, read_back, edited)
            forced = {victim for _, victim in victims}
            records.add(history.record(edits, forced, history.links[:0]), draft, output.name)
    return replace(summary, notes=notes)


def _sanitised(
    sales: DistributedSales, mined: MinedPatterns, targets: Targets, draws: Draws
) -> tuple[DistributedSales, Victims]:
    """The sales after as many passes of `fsr` as they need, and the victims of all the passes."""
    patterns = set(targets.patterns)
    all_victims: Victims = []
    while ceilings := exceeded_ceilings(sales, mined, patterns, targets, draws):
        victims = fsr_victims(ceilings, sales.item_counts())
        all_victims += victims
        sales = sales.without(victims)
        mined = _mined(sales, targets)
    require_purchases(sales)
    return sales, all_victims


def _mined(sales: DistributedSales, targets: Targets) -> MinedPatterns:
    def mine(task: Task) -> ItemsetTree:
        counts = sales.item_counts()
        tree = plan.find_itemsets(sales.blocks, counts, len(sales), task, sales.on_progress)
        return ItemsetTree(tree, plan.frequent_labels(counts, task.min_count))

    return MinedPatterns(mine, len(sales), sales.item_count, targets, sales.on_progress)


def _numbered_as(names: tuple[str, ...], loaded: LoadedSales) -> DistributedSales:
    """The loaded sales with their items numbered as in `names`, of which some may be gone."""
    new_numbers = np.fromiter(map(item_finder(names), loaded.names), np.int32)
    return loaded.sales.renumbered(new_numbers, len(names))
