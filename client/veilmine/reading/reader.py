"""Reading a sales file."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from veilmine.phrasing import counted
from veilmine.reading.baskets import Baskets, baskets_from_lists
from veilmine.reading.detection import detect_layout
from veilmine.reading.layout import LAYOUTS, SEPARATORS, Hints, Layout
from veilmine.reading.names import quoted, tidy, unguard_formula
from veilmine.reading.purchases import Purchases
from veilmine.reading.text import TextFile
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike

# A function is called only once the other arguments are known to be good.
Source = PathLike | Baskets | Callable[[], Baskets] | Iterable[Iterable[str | int]]

# Text formats that would otherwise be taken for lines of items.
_OTHER_FORMATS = {".arff", ".htm", ".html", ".json", ".jsonl", ".pdf", ".rtf", ".xml"}
# SPMF ends an itemset with -1 and a sequence with -2.
_SPMF_MARKS = {"-1", "-2"}


def read_baskets(
    path: PathLike,
    *,
    layout: str | None = None,
    basket_column: str | Sequence[str] = (),
    item_column: str | None = None,
    separator: str | None = None,
    ignore: str | Iterable[str] = (),
) -> Baskets:
    """Read order lines, one basket per line, or a one-hot table. `notes` says how it went."""
    if layout not in (None, *LAYOUTS):
        raise InputError(f"{layout!r} is not a layout. Use one of: {', '.join(LAYOUTS)}.")
    separator = SEPARATORS.get(separator or "", separator)
    if separator not in (None, *SEPARATORS.values()):
        raise InputError(f"{separator!r} is not a separator. Use one of: {', '.join(SEPARATORS)}.")
    file = TextFile.read(Path(path))
    if not file.utf8.strip():
        raise InputError(f"{path} is empty. Export the sales again.")
    if file.path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{path} is not CSV or plain text. Export the sales as CSV.")

    found = detect_layout(file, Hints(layout, separator, _listed(basket_column), item_column))
    purchases = Purchases(file, found)
    purchases.collect()
    ignored = _listed(ignore)
    items, contents = purchases.collector.finish(lambda spelling: _clean(spelling, found), ignored)
    contents = contents.without_empty_rows()

    notes = _left_out(found, purchases, ignored)
    if not len(contents):
        raise InputError(
            f"{path} holds no purchases when read as {found.describe()}. "
            + " ".join([*notes, "Check the export, or set --layout."])
        )
    if contents.lengths().max() == 1:
        notes.append("Every basket has just one item. If that is wrong, see --help on reading.")
    size = f"{counted(len(contents), 'basket')} and {counted(len(items), 'item')}"
    summary = f"Read {size} from {path}, as {found.describe()}."
    return Baskets(items, contents, (summary, *notes), file.path.absolute())


def as_baskets(source: Source) -> Baskets:
    if isinstance(source, Baskets):
        return source
    if isinstance(source, str | os.PathLike):
        return read_baskets(source)
    if callable(source):
        return source()
    if not isinstance(source, Iterable):
        raise InputError("The sales must be a path, the result of read_baskets, or lists of names.")
    return baskets_from_lists(source)


def _listed(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _clean(spelling: str, layout: Layout) -> str:
    name = tidy(spelling)
    return "" if layout.separator == " " and name in _SPMF_MARKS else unguard_formula(name)


def _left_out(layout: Layout, purchases: Purchases, ignored: Sequence[str]) -> list[str]:
    reasons = {"above the data": layout.skipped_rows - bool(layout.header), **purchases.left_out}
    parts = [f"{counted(count, 'line')} {reason}" for reason, count in reasons.items() if count]
    parts += [f"the item {quoted(name)}" for name in ignored]
    return [f"Left out {', '.join(parts)}."] if parts else []
