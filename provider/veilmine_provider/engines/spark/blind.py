"""Blind products on Spark's executors: each piece is a job of one task."""

import pickle
import threading
from concurrent.futures import CancelledError, Future
from contextlib import closing
from functools import cache, partial

from veilmine_common.ckks.scheme import Scheme
from veilmine_common.errors import VeilmineError
from veilmine_common.spark.session import Spark
from veilmine_common.spark.spool import Spool, SpoolTicket
from veilmine_common.spark.watching import explaining_failures, in_background, watched
from veilmine_provider.engines.blind_pool import ProductPiece
from veilmine_provider.engines.blind_worker import multiply

_executors_scheme = cache(Scheme)


class SparkPool:
    """A `Pool` of a driver's executors."""

    def __init__(self, spark: Spark) -> None:
        self._spark = spark

    @property
    def count(self) -> int:
        """The number of tasks that can run now. Executors come and go."""
        return self._spark.cores()

    def submit(self, piece: ProductPiece, abandoned: threading.Event) -> Future[list[bytes]]:
        # In a spool, a piece takes no memory while it waits for a core.
        spool = Spool(partitions=1)
        spool.append(0, pickle.dumps(piece))
        return in_background(partial(self._run, spool, abandoned))

    def _run(self, spool: Spool, abandoned: threading.Event) -> list[bytes]:
        def check(done: int, total: int) -> None:
            if abandoned.is_set():
                raise CancelledError

        with closing(spool), explaining_failures():
            context = self._spark.context
            job = context.parallelize(spool.tickets(context), 1).map(_multiply)
            (answer,) = watched(context, job.collect, check)
        if isinstance(answer, VeilmineError):
            raise answer
        return answer


def _multiply(ticket: SpoolTicket) -> list[bytes] | VeilmineError:
    # The provider made this pickle itself, and sealed it. The tenant's part in it is plain bytes.
    (piece,) = map(pickle.loads, ticket.records())
    try:
        return multiply(_executors_scheme(), piece)
    except VeilmineError as error:
        # Spark would take an exception for bad luck, and try again.
        return error
