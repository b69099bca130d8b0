"""The kinds of round that a provider answers, one module each: `symbols` and `blind`.

To add a kind, write the module NAME here with the two functions of `RoundKind`. It answers a
request that begins with a `NamedTask` of that name, or with a field NAME_task. The server imports
these modules too, so they import numba, SEAL or pyspark only inside `answer`.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple, Protocol

from veilmine_common.progress import OnProgress
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.engines.blind_pool import Pool
from veilmine_provider.engines.spark.driver import LazyDriver


class TaskSummary(NamedTuple):
    """What the ledger and the quotas learn from a request's first part."""

    kind: str
    engine: str
    least_request_bytes: int = 0
    least_reply_bytes: int = 0
    # Of a temporary file that lies beside the request while the round runs.
    scratch_bytes: int = 0


class Engines(NamedTuple):
    """The engines that a worker keeps between rounds, as they are slow to start."""

    blind_pool: Pool
    spark: LazyDriver


class RoundKind(Protocol):
    """A kind of round is a module with these functions. `first` is the part with the task."""

    def summarise(self, first: wire.RequestPart) -> TaskSummary:
        """Describe the task, or refuse it before the rest is uploaded."""

    def answer(
        self,
        first: wire.RequestPart,
        rest: Iterator[wire.RequestPart],
        engines: Engines,
        cleanup: ExitStack,
        on_progress: OnProgress,
    ) -> Iterator[wire.ReplyPart]:
        """Read all of `rest`, and only then return the reply's parts.

        The reply is sealed to the digest of the whole request. `cleanup` closes once it is sealed.
        """
