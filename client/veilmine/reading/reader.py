"""Reading a sales file."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from veilmine.phrasing import counted
from veilmine.reading.baskets import Baskets, Lines, baskets_from_lists, name_items
from veilmine.reading.detection import detect_layout
from veilmine.reading.layout import LAYOUTS, SEPARATORS, Hints, Layout
from veilmine.reading.names import quoted, tidy
from veilmine.reading.order_lines import find_column
from veilmine.reading.purchases import collect
from veilmine.reading.text import TextFile
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike
from veilmine_common.ragged import Ragged

# Text formats that would otherwise be taken for lines of items.
_OTHER_FORMATS = {".arff", ".htm", ".html", ".json", ".jsonl", ".pdf", ".rtf", ".xml"}


@dataclass(frozen=True)
class SalesFile:
    """A file and how to read it. `keep` names other columns, which `hide` then writes too."""

    path: PathLike
    layout: str | None = None
    basket_column: str | Iterable[str] = ()
    item_column: str | None = None
    separator: str | None = None
    ignore: str | Iterable[str] = ()
    keep: str | Iterable[str] = ()

    def __post_init__(self) -> None:
        if self.layout not in (None, *LAYOUTS):
            raise InputError(f"{self.layout!r} is not a layout. Use one of: {', '.join(LAYOUTS)}.")
        if self.separator not in (None, *SEPARATORS, *SEPARATORS.values()):
            raise InputError(
                f"{self.separator!r} is not a separator. Use one of: {', '.join(SEPARATORS)}."
            )
        for field in ("basket_column", "ignore", "keep"):
            names = getattr(self, field)
            object.__setattr__(self, field, (names,) if isinstance(names, str) else tuple(names))

    def read(self) -> Baskets:
        file = TextFile.read(Path(self.path))
        layout = self.layout_of(file)
        kept = list(dict.fromkeys(_other_column(file, layout, name) for name in self.keep))
        baskets, spellings, others, left_out = collect(file, layout, kept)
        names, items = name_items(spellings, layout.item_name, self.ignore)
        # Each of these is as long as the purchases, so none is held longer than it is needed.
        del file, spellings
        if not (is_named := items >= 0).all():
            baskets = baskets[is_named]
            items = items[is_named]
            others = [column.at(is_named) for column in others]
        contents = Ragged.from_pairs(baskets, items, int(baskets.max(initial=-1)) + 1)
        lines = None
        if kept:
            columns = dict(zip((tidy(layout.header[at]) for at in kept), others, strict=True))
            renumbered = (np.cumsum(contents.lengths() > 0) - 1)[baskets]
            lines = Lines(renumbered, items, columns, layout.id_title())
        contents = contents.without_empty_rows()
        notes = self.notes(layout, left_out, len(contents), len(names), len(contents.values))
        return Baskets(names, contents, notes, Path(self.path).absolute(), lines)

    def layout_of(self, file: TextFile) -> Layout:
        if not file.utf8 or file.utf8.isspace():
            raise InputError(f"{self.path} is empty. Export the sales again.")
        if file.path.suffix.lower() in _OTHER_FORMATS:
            raise InputError(f"{self.path} is not CSV or plain text. Export the sales as CSV.")
        separator = SEPARATORS.get(self.separator or "", self.separator)
        hints = Hints(self.layout, separator, tuple(self.basket_column), self.item_column)
        return detect_layout(file, hints)

    def notes(
        self, layout: Layout, left_out: Mapping[str, int], baskets: int, items: int, purchases: int
    ) -> tuple[str, ...]:
        """How the reading went. Raises if it found nothing."""
        reasons = {"above the data": layout.skipped_rows - bool(layout.header), **left_out}
        parts = [f"{counted(lines, 'line')} {why}" for why, lines in reasons.items() if lines > 0]
        parts += [f"the item {quoted(name)}" for name in self.ignore]
        notes = [f"Left out {', '.join(parts)}."] if parts else []
        if not baskets:
            raise InputError(
                f"{self.path} holds no purchases when read as {layout.describe()}. "
                + " ".join([*notes, "Check the export, or set --layout."])
            )
        if purchases == baskets:
            notes.append("Every basket has just one item. If that is wrong, see --help on reading.")
        size = f"{counted(baskets, 'basket')} and {counted(items, 'item')}"
        return (f"Read {size} from {self.path}, as {layout.describe()}.", *notes)


Source = PathLike | SalesFile | Baskets | Iterable[Iterable[str | int]]


def read_baskets(
    path: PathLike,
    *,
    layout: str | None = None,
    basket_column: str | Iterable[str] = (),
    item_column: str | None = None,
    separator: str | None = None,
    ignore: str | Iterable[str] = (),
) -> Baskets:
    """Read order lines, one basket per line, or a one-hot table. `notes` says how it went."""
    return SalesFile(path, layout, basket_column, item_column, separator, ignore).read()


def as_baskets(source: Source) -> Baskets:
    if isinstance(source, Baskets):
        return source
    if isinstance(source, str | os.PathLike | SalesFile):
        return as_file(source, "").read()
    if not isinstance(source, Iterable):
        raise InputError("The sales must be a path, the result of read_baskets, or lists of names.")
    return baskets_from_lists(source)


def as_file(source: Source, needed_by: str) -> SalesFile:
    if isinstance(source, str | os.PathLike):
        return SalesFile(source)
    if not isinstance(source, SalesFile):
        raise InputError(f"{needed_by} needs the sales in a file. Give a path or a SalesFile.")
    return source


def _other_column(file: TextFile, layout: Layout, name: str) -> int:
    if not layout.header:
        raise InputError(f"{file.name} has no header, so it has no column {quoted(name)} to keep.")
    position = find_column(file, layout.header, name)
    if position in layout.item_cells(range(len(layout.header))):
        raise InputError(f"{quoted(name)} is where the items are. Keep only other columns.")
    return position
