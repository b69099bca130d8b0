"""The choice of a kind of round: a request that begins with `NAME_task` goes to the module NAME."""

import importlib
from collections.abc import Iterator
from contextlib import ExitStack

from veilmine_common.errors import malformed
from veilmine_common.progress import OnProgress
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.rounds import Engines, RoundKind, TaskSummary

_KINDS: dict[str | None, RoundKind] = {
    field.name: importlib.import_module(f"{__package__}.{field.name.removesuffix('_task')}")
    for field in wire.RequestPart.DESCRIPTOR.fields
    if field.name.endswith("_task")
}


def summarise(first: wire.RequestPart) -> TaskSummary:
    """Describe the task that a request begins with, or refuse one that cannot be run."""
    return _kind_of(first).summarise(first)


def answer(
    parts: Iterator[wire.RequestPart], engines: Engines, cleanup: ExitStack, on_progress: OnProgress
) -> Iterator[wire.ReplyPart]:
    """Read a whole opened request, and return the parts of its reply."""
    first = next(parts, wire.RequestPart())
    # A stored round may have been accepted by another version, so its task is checked again.
    summarise(first)
    return _kind_of(first).answer(first, parts, engines, cleanup, on_progress)


def _kind_of(first: wire.RequestPart) -> RoundKind:
    if kind := _KINDS.get(first.WhichOneof("content")):
        return kind
    raise malformed("the request does not begin with a task that this provider knows")
