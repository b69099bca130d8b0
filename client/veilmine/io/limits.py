"""Bounds on the files that are read and written. docs/files.md lists them."""

# The unpacked size of a workbook. A full sheet of 20 columns takes under 1 GB.
MAX_WORKBOOK_BYTES = 2**31
# How far a file that is read in pieces may unpack. Sales shrink about tenfold.
MAX_UNPACKING_RATIO = 100
# Excel's own bounds.
MAX_SHEET_ROWS = 2**20
MAX_SHEET_COLUMNS = 2**14
MAX_SHEET_CELL_CHARACTERS = 2**15 - 1
