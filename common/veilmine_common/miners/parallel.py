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
from veilmine_common.miners.tree import FULL, NO_ROOM
from veilmine_common.patterns import COUNT, ITEM, PARENT, Table
from veilmine_common.ragged import Ints

# Takes a chunk, a table and its size, and returns the new size, or FULL or NO_ROOM.
Appender = Callable[[Ints, Table, int], int]
# Called in each thread with 1, and then with more each time that its scratch space is short.
Appenders = Callable[[int], Appender]


class Job(NamedTuple):
    # Every thread's table begins with these rows.
    head: Table
    chunks: Sequence[Ints]
    appenders: Appenders
    max_size: int
    # Rows that a kernel may write beyond `max_size` before it notices.
    slack: int
    refusal: LimitError
    # Whether the first column points at rows that the kernel wrote.
    is_tree: bool = True


class _Piece(NamedTuple):
    table: Table
    start: int
    stop: int


def run(job: Job, report: Callable[[int, int], None]) -> Table:
    """The head and then each chunk's rows, so the result is the same on any number of cores."""
    pieces: dict[int, _Piece] = {}
    waiting, stopped = deque(range(len(job.chunks))), threading.Event()
    sizes = [0] * min(usable_cores(), max(len(job.chunks), 1))

    def work(thread: int, append: Appender, table: Table) -> None:
        size, growth = len(job.head), 1
        # The first thread works from the front, so its rows are already where they belong.
        take = waiting.pop if thread else waiting.popleft
        try:
            while not stopped.is_set():
                try:
                    number = take()
                except IndexError:
                    return
                if not thread:
                    report(len(pieces), len(job.chunks))
                while (new_size := append(job.chunks[number], table, size)) == NO_ROOM:
                    growth *= 4
                    append = job.appenders(growth)
                sizes[thread] += new_size - size
                if new_size == FULL or len(job.head) + sum(sizes) > job.max_size:
                    raise job.refusal
                pieces[number], size = _Piece(table, size, new_size), new_size
        except BaseException:
            stopped.set()
            raise

    append, table = job.appenders(1), _table(job)
    # Compiling is announced only in the caller's thread, so that one goes first.
    append(np.empty(0, dtype=np.int32), table, len(job.head))
    with ThreadPoolExecutor(max(len(sizes) - 1, 1)) as pool:
        others = [
            pool.submit(lambda thread: work(thread, job.appenders(1), _table(job)), thread)
            for thread in range(1, len(sizes))
        ]
        work(0, append, table)
        for other in others:
            other.result()
        elsewhere = [piece for _, piece in sorted(pieces.items()) if piece.table is not table]
        _gather(job, elsewhere, table, len(job.head) + sizes[0], pool)
    return table[: len(job.head) + sum(sizes)]


def _table(job: Job) -> Table:
    # Pages that are never written cost no memory.
    table = np.empty((job.max_size + job.slack, 3), dtype=np.int32)
    table[: len(job.head)] = job.head
    return table


def _gather(job: Job, pieces: list[_Piece], table: Table, size: int, pool: Executor) -> None:
    """Move the pieces to follow the table's first `size` rows."""
    starts = itertools.accumulate((stop - start for _, start, stop in pieces), initial=size)
    placed = list(zip(pieces, starts, strict=False))
    unmoved = len(job.head) if job.is_tree else np.iinfo(np.int32).max

    def move(share: list[tuple[_Piece, int]]) -> None:
        for (source, first, stop), start in share:
            _move_rows(source[first:stop], table[start:], unmoved, start - first)

    threads = max(min(usable_cores(), len(placed)), 1)
    others = [pool.submit(move, placed[thread::threads]) for thread in range(1, threads)]
    move(placed[::threads])
    for other in others:
        other.result()


@inner_kernel
def _move_rows(rows: Table, into: Table, unmoved: int, shift: int) -> None:
    for row in range(len(rows)):
        parent = rows[row, PARENT]
        into[row, PARENT] = parent if parent < unmoved else parent + shift
        into[row, ITEM], into[row, COUNT] = rows[row, ITEM], rows[row, COUNT]
