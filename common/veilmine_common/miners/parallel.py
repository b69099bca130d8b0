"""Running a kernel that appends rows to a table, in chunks, on all cores."""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from veilmine_common.errors import LimitError
from veilmine_common.machine import usable_cores
from veilmine_common.miners.kernel import inner_kernel
from veilmine_common.miners.tree import SCRATCH_FULL, TABLE_FULL
from veilmine_common.patterns import COUNT, ITEM, PARENT, Triples
from veilmine_common.ragged import Ints

# Takes a chunk, a table and its size, and returns the new size, TABLE_FULL or SCRATCH_FULL.
Appender = Callable[[Ints, Triples, int], int]
# Makes one thread's appender, given a factor for its scratch space: 1, and more if that was short.
Appenders = Callable[[int], Appender]
# Runs appenders over a search's items, and returns the given tree with their rows after it.
Grow = Callable[[Triples, Appenders], Triples]


class Workload(NamedTuple):
    """A workload is a table to be filled: its first rows, the chunks of input, and its limit."""

    # Every thread's table begins with these rows.
    head: Triples
    chunks: Sequence[Ints]
    appenders: Appenders
    max_size: int
    # Rows that a kernel may write beyond `max_size` before it notices.
    slack: int
    refusal: LimitError
    # Whether the first column points at rows that the kernel wrote.
    is_tree: bool = True


class _Span(NamedTuple):
    """A span is the rows that one chunk gave, in the table of the thread that took it."""

    table: Triples
    start: int
    stop: int


def run(workload: Workload, report: Callable[[int, int], None]) -> Triples:
    """Return the head and then each chunk's rows, which is the same on any number of cores."""
    spans: dict[int, _Span] = {}
    waiting, stopped = deque(range(len(workload.chunks))), threading.Event()
    sizes = [0] * min(usable_cores(), max(len(workload.chunks), 1))

    def work(thread: int, append: Appender, table: Triples) -> None:
        size, growth = len(workload.head), 1
        # The first thread works from the front, so its rows are already where they belong.
        take = waiting.pop if thread else waiting.popleft
        try:
            while not stopped.is_set():
                try:
                    number = take()
                except IndexError:
                    return
                if not thread:
                    report(len(spans), len(workload.chunks))
                while (new_size := append(workload.chunks[number], table, size)) == SCRATCH_FULL:
                    growth *= 4
                    append = workload.appenders(growth)
                sizes[thread] += new_size - size
                if new_size == TABLE_FULL or len(workload.head) + sum(sizes) > workload.max_size:
                    raise workload.refusal
                spans[number], size = _Span(table, size, new_size), new_size
        except BaseException:
            stopped.set()
            raise

    append, table = workload.appenders(1), _table(workload)
    # Compiling is announced only in the caller's thread, so that one goes first.
    append(np.empty(0, dtype=np.int32), table, len(workload.head))
    with ThreadPoolExecutor(max(len(sizes) - 1, 1)) as pool:
        others = [
            pool.submit(
                lambda thread: work(thread, workload.appenders(1), _table(workload)), thread
            )
            for thread in range(1, len(sizes))
        ]
        work(0, append, table)
        for other in others:
            other.result()
        elsewhere = [span for _, span in sorted(spans.items()) if span.table is not table]
        _gather(workload, elsewhere, table, len(workload.head) + sizes[0], pool)
    return table[: len(workload.head) + sum(sizes)]


def _table(workload: Workload) -> Triples:
    # Pages that are never written cost no memory.
    table = np.empty((workload.max_size + workload.slack, 3), dtype=np.int32)
    table[: len(workload.head)] = workload.head
    return table


def _gather(
    workload: Workload, spans: list[_Span], table: Triples, size: int, pool: Executor
) -> None:
    """Move the pieces to follow the table's first `size` rows."""
    starts = itertools.accumulate((stop - start for _, start, stop in spans), initial=size)
    placed = list(zip(spans, starts, strict=False))
    unmoved = len(workload.head) if workload.is_tree else np.iinfo(np.int32).max

    def move(share: list[tuple[_Span, int]]) -> None:
        for (source, first, stop), start in share:
            _move_rows(source[first:stop], table[start:], unmoved, start - first)

    threads = max(min(usable_cores(), len(placed)), 1)
    others = [pool.submit(move, placed[thread::threads]) for thread in range(1, threads)]
    move(placed[::threads])
    for other in others:
        other.result()


@inner_kernel
def _move_rows(rows: Triples, into: Triples, unmoved: int, shift: int) -> None:
    """Copy rows, and shift their pointers to any parent beyond the first `unmoved` rows."""
    for row in range(len(rows)):
        parent = rows[row, PARENT]
        into[row, PARENT] = parent if parent < unmoved else parent + shift
        into[row, ITEM], into[row, COUNT] = rows[row, ITEM], rows[row, COUNT]
