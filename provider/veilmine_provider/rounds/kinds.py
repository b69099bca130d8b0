"""The choice of a kind of round: the module NAME answers a `NAME_task`, or a task so named."""

import importlib
import pkgutil
from collections.abc import Iterator
from contextlib import ExitStack

from veilmine_common.errors import malformed
from veilmine_common.progress import OnProgress
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider import rounds
from veilmine_provider.rounds import Engines, RoundKind, TaskSummary

_KINDS: dict[str, RoundKind] = {
    module.name: importlib.import_module(f"{__package__}.{module.name}")
    for module in pkgutil.iter_modules(rounds.__path__)
    if module.name != "kinds"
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
    field = first.WhichOneof("content") or ""
    if kind := _KINDS.get(first.named_task.name or field.removesuffix("_task")):
        return kind
    raise malformed("the request does not begin with a task that this provider knows")
