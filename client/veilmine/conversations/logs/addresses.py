"""The addresses of the owner's own services, whose calls show who called whom."""

from collections.abc import Mapping

from veilmine.conversations.logs.naming import plain_client
from veilmine.io.table import read_table
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike

_TITLES = ("address", "service")


def read_addresses(
    source: PathLike | Mapping[str, str] | None,
) -> tuple[dict[str, str], tuple[str, ...]]:
    """Each address's service, and notes on how the file was read."""
    if source is None or isinstance(source, Mapping):
        return {plain_client(address): name for address, name in (source or {}).items()}, ()
    table = read_table(source, expected=_TITLES, has_options=False)
    if not all(map(table.has, _TITLES)):
        raise InputError(f"{table.name} needs the header address,service. Add it.")
    services: dict[str, str] = {}
    rows = zip(table.lines.tolist(), *(table.column(t).cells() for t in _TITLES), strict=True)
    for line, address, name in rows:
        key = plain_client(address)
        if not key or not name or services.setdefault(key, name) != name:
            raise InputError(
                f"Line {line} of {table.name} lacks a cell or repeats an address. "
                "Give each address one service."
            )
    return services, table.notes
