"""Bounds on the files that are read and written. docs/limits.md lists them."""

from typing import NamedTuple

MAX_FILE_BYTES = 4 * 2**30

# The unpacked size of a workbook. A full sheet of 20 columns takes under 1 GB.
MAX_WORKBOOK_BYTES = 2**31
# Past the first figure, a workbook may unpack only so many times. Sales shrink about tenfold.
SMALL_WORKBOOK_BYTES = 2**26
MAX_WORKBOOK_RATIO = 300
MAX_SHEETS = 2**12
# How far a file that is read in pieces may unpack. Sales shrink about tenfold.
MAX_UNPACKING_RATIO = 100
# Excel's own bounds.
MAX_SHEET_ROWS = 2**20
MAX_SHEET_COLUMNS = 2**14
MAX_SHEET_CELL_CHARACTERS = 2**15 - 1

MAX_JSON_DEPTH = 100
MAX_JSON_KEYS = 2**15

# A header is looked for this many rows down.
HEADER_DEPTH = 30
# A pipe has no size to go by.
MAX_PIPED_BYTES = 64 * 2**30
# The header of a one-hot table with 100,000 columns fits.
MAX_LINE_BYTES = 2**22


class WorkbookBudget(NamedTuple):
    """The most that reading a workbook may take, by its unpacked size."""

    memory_bytes: int
    cpu_seconds: int
    characters: int
    cells: int

    @classmethod
    def of(cls, unpacked: int) -> "WorkbookBudget":
        # The fixed parts allow for a stray cell in the last row of a table of 20 columns.
        return cls(
            memory_bytes=2**30 + 8 * unpacked,
            cpu_seconds=5 + unpacked // 2**22,
            characters=2**27 + 4 * unpacked,
            cells=2**24 + unpacked // 2,
        )


def max_json_cells(characters: int) -> int:
    """The bound on lines x distinct keys, as each line gets a cell for every key."""
    return 2**24 + 16 * characters
