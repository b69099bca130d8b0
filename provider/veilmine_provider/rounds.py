"""What a round asks for: reads an opened request and returns the work that answers it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

from veilmine_common import symbols_codec
from veilmine_common.blind.codec import decode_plan
from veilmine_common.progress import OnProgress
from veilmine_common.transport import malformed
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.engines.blind.workers import Workers

Work = Callable[[OnProgress], Iterator[wire.ReplyPart]]


def read_request(
    parts: Iterator[wire.RequestPart],
    workers: Workers,
    cleanup: ExitStack,
    check_caller: Callable[[], None],
) -> Work:
    """The first part's kind picks the handler, which consumes the remaining parts.

    Handlers are imported here because one brings numba and the other SEAL.
    """
    first = next(parts, wire.RequestPart())
    if first.HasField("symbols_task"):
        from veilmine_provider.engines.symbols import mine_symbols

        task = symbols_codec.decode_task(first.symbols_task)
        return partial(mine_symbols, task, symbols_codec.decode_baskets(first.symbols_task, parts))
    if first.HasField("blind_task"):
        from veilmine_provider.engines.blind.product import Product

        product = Product(decode_plan(first.blind_task), workers, cleanup)
        product.read(parts, check_caller)
        return product.finish
    raise malformed("the request does not begin with a task that this provider knows")
