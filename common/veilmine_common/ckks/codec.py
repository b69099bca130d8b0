"""Step 3 with `blind`: the parts of a round, which are its task and records of fixed length."""

import itertools
from collections.abc import Iterable, Iterator

from veilmine_common.ckks.parameters import ROW_TILE, TILE_WIDTHS, Plan, Shape, bucket
from veilmine_common.errors import LimitError, ProtocolError, malformed
from veilmine_common.protocol import limits
from veilmine_common.wire import mining_pb2 as wire

PARAMETER_SET = 2


class RecordReader:
    """A reader of records from a stream of parts, however the sender grouped them."""

    def __init__(self, parts: Iterable[bytes]) -> None:
        self._parts = iter(parts)
        self._part, self._position = b"", 0

    def take(self, count: int, record_bytes: int) -> list[bytes]:
        records = []
        for _ in range(count):
            if self._position == len(self._part):
                self._part, self._position = next(self._parts, b""), 0
            records.append(self._part[self._position : self._position + record_bytes])
            self._position += record_bytes
            if len(records[-1]) < record_bytes:
                raise malformed("a blind round has fewer ciphertexts than its shape needs")
        return records

    def require_end(self) -> None:
        if self._position < len(self._part) or next(self._parts, None) is not None:
            raise malformed("a blind round has more ciphertexts than its shape needs")


def encode_plan(plan: Plan, engine: str = "native") -> wire.BlindTask:
    return wire.BlindTask(
        parameter_set=PARAMETER_SET,
        rows=plan.shape.rows,
        left_columns=plan.shape.left_columns,
        right_columns=plan.shape.right_columns,
        is_symmetric=plan.shape.is_symmetric,
        tile_width=plan.tile_width,
        baby_steps=plan.baby_steps,
        engine=engine,
    )


def decode_plan(task: wire.BlindTask) -> Plan:
    """The plan that a client announced, refused unless it is padded and within the limits."""
    if task.parameter_set != PARAMETER_SET:
        older = "client" if task.parameter_set < PARAMETER_SET else "provider"
        raise ProtocolError(
            f"The client mines blind with set {task.parameter_set} of encryption parameters, and "
            f"the provider with set {PARAMETER_SET}. Upgrade Veilmine on the {older}."
        )
    left, right = task.left_columns, task.right_columns
    shape = Shape(task.rows, left, right, task.is_symmetric)
    if shape != Shape.padded(task.rows, left, None if task.is_symmetric else right):
        raise malformed("the blind task's shape is not a padded one")
    if task.tile_width not in TILE_WIDTHS or not 1 <= task.baby_steps <= task.tile_width // 2:
        raise malformed("the blind task's tiling is not one that this provider runs")
    check_shape(shape)
    return Plan(shape, task.tile_width, task.baby_steps)


def check_shape(shape: Shape) -> None:
    """Refuse a product that is too large to count blind."""
    for size, limit, what in (
        (shape.rows, bucket(limits.MAX_BASKETS, ROW_TILE), "rows"),
        (shape.right_columns, limits.MAX_BLIND_ITEMS, "frequent items"),
        (shape.left_columns * shape.right_columns, limits.MAX_BLIND_CELLS, "counts in one level"),
    ):
        if size > limit:
            raise LimitError(
                f"The job has more than the {limit:,} {what} that blind mining takes. "
                + limits.BLIND_WAYS_OUT
            )


def in_parts(records: Iterable[bytes], record_bytes: int) -> Iterator[bytes]:
    """The records, joined into parts of the size that senders aim at."""
    remaining = iter(records)
    while part := b"".join(itertools.islice(remaining, limits.PART_BYTES // record_bytes)):
        yield part
