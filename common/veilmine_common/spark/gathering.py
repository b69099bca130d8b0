"""Bringing itemsets to the driver, but only once they are known to be within the limit."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar, cast

from veilmine_common.errors import LimitError
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.spark.watching import watched

if TYPE_CHECKING:
    from pyspark import RDD, AccumulatorParam

_Input = TypeVar("_Input")
_Found = TypeVar("_Found")
_Sizes = dict[int, int]


class _SizesByPartition:
    """Keyed by partition, so that a task which Spark runs twice counts once."""

    def zero(self, sizes: _Sizes) -> _Sizes:
        return {}

    def addInPlace(self, sizes: _Sizes, more: _Sizes) -> _Sizes:  # noqa: N802
        return sizes | more


def gather(
    source: "RDD[_Input]",
    mine: Callable[[int, Iterable[_Input]], tuple[int, _Found]],
    room: int,
    refusal: LimitError,
    on_progress: OnProgress,
) -> list[_Found]:
    """Run `mine` on each partition, for a number of itemsets and the itemsets themselves.

    Raises `refusal` as soon as the numbers add up to more than `room`, or one `mine` raises a
    `LimitError`.
    """
    from pyspark import StorageLevel

    context = source.context
    sizes = context.accumulator(_Sizes(), cast("AccumulatorParam[_Sizes]", _SizesByPartition()))

    def sized(partition: int, records: Iterable[_Input]) -> Iterator[_Found]:
        try:
            size, found = mine(partition, records)
        except LimitError:
            # Spark would take an exception for bad luck, and try again.
            sizes.add({partition: room + 1})
        else:
            sizes.add({partition: size})
            yield found

    def report(done: int, total: int) -> None:
        on_progress(Stage.MINING, done, total)
        if sum(sizes.value.values()) > room:
            raise refusal

    def count_then_collect() -> list[_Found]:
        # Counted in the JVM, which spares a pass through Python.
        cast(Any, results)._jrdd.count()
        if sum(sizes.value.values()) > room:
            raise refusal
        return results.collect()

    results = source.mapPartitionsWithIndex(sized).persist(StorageLevel.DISK_ONLY)
    try:
        return watched(context, count_then_collect, report)
    finally:
        # A long-lived driver would otherwise keep these files until its next full collection.
        with suppress(Exception):
            results.unpersist()
            results.cleanShuffleDependencies()
