"""Lines and orders that a status or a tick marks as no sale."""

import re
from collections.abc import Iterator, Mapping

from veilmine.io.column import Column
from veilmine.io.names import name_key
from veilmine.sales.layout import YES, Layout
from veilmine_common.ragged import Mask

VOID, CANCELLED = "marked void or refunded", "marked cancelled or failed"
_STATUSES = {
    VOID: re.compile(r"(wc-)?(refund|return|void|restock)(ed)?"),
    CANCELLED: re.compile(r"(wc-)?(cancell?ed|failed)"),
}


def marked(layout: Layout, columns: Mapping[int, Column]) -> Iterator[tuple[str, Mask]]:
    for position in layout.void_columns:
        yield VOID, columns[position].where(lambda text: name_key(text) in YES)
    for position in layout.status_columns:
        yield from by_status(columns[position])


def by_status(status: Column) -> Iterator[tuple[str, Mask]]:
    words = status.mapped(name_key)
    return ((reason, words.where(form.fullmatch)) for reason, form in _STATUSES.items())
