"""Mining symbols in memory: an engine finds the itemsets, and the rules are derived from them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from veilmine_common.miners.database import Database
from veilmine_common.miners.kernel import announcing_compilation, prepare_to_load
from veilmine_common.miners.rules import derive_rules
from veilmine_common.patterns import ITEM, Patterns, Task
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.protocol import codecs
from veilmine_common.ragged import Ragged
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.engines import load_engine
from veilmine_provider.engines.native import threshold_for_top


class _NotCompiledError(Exception):
    """The signal that stops `preload_kernels` at the first kernel that is not in the cache."""


def mine_symbols(
    task: Task, baskets_of_symbol: Ragged, on_progress: OnProgress
) -> Iterator[wire.ReplyPart]:
    """Return the parts of the reply: the task's itemsets and rules, in the client's symbols."""
    on_progress(Stage.MINING, 0, 0)
    find_itemsets = load_engine(task.engine)
    baskets = int(baskets_of_symbol.values.max(initial=-1)) + 1
    with announcing_compilation(on_progress):
        database = Database.of_columns(baskets_of_symbol, baskets, task.min_count)
        if task.top:
            count = threshold_for_top(database, task, task.top, on_progress)
            database, task = database.at(count), replace(task, min_count=count)
        itemsets = find_itemsets(database, task, on_progress)
        rules = derive_rules(itemsets, task.min_confidence, on_progress)
    itemsets[1:, ITEM] = database.labels[itemsets[1:, ITEM]]
    return codecs.encode_reply(Patterns(itemsets, rules))


def preload_kernels() -> None:
    """Load the usual kernels from numba's cache, by mining two baskets.

    Compiling is left to a round, which can tell its owner about the wait.
    """

    def stop_at_compiling(stage: Stage, done: int, total: int) -> None:
        if stage is Stage.COMPILING:
            raise _NotCompiledError

    prepare_to_load()
    task = Task(1, Fraction(1, 2), None, "native", "auto")
    with suppress(_NotCompiledError):
        mine_symbols(task, Ragged.from_lengths([2, 2], [0, 1, 0, 1]), stop_at_compiling)
