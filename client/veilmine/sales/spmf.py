"""The comments and item names that SPMF puts above its lines of numbers."""

import re

from veilmine.io.names import tidy
from veilmine.io.text import TextFile

_METADATA = re.compile(rb"(?:\s*+[@%#][^\r\n]*+)++(?=[\r\n]\s*+\d)")
_NUMBERS = re.compile(rb"[\d\s-]*")
_ITEM = re.compile(r"@ITEM=(\d+)=(.*)", re.IGNORECASE)
_SAMPLE_BYTES = 2**12


def without_metadata(file: TextFile) -> tuple[TextFile, dict[str, str]]:
    """The lines of numbers, and the name of each number that has one. Other files stay whole."""
    above = _METADATA.match(file.utf8)
    if not above or not _NUMBERS.fullmatch(file.utf8, above.end(), above.end() + _SAMPLE_BYTES):
        return file, {}
    lines = [line.decode().strip() for line in above[0].splitlines()]
    names = {match[1]: tidy(match[2]) or match[1] for match in map(_ITEM.match, lines) if match}
    return file.without_first_lines(len(lines)), names
