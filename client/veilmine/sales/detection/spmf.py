"""Baskets as numbers between spaces, as in the FIMI files, and what SPMF adds to them."""

import itertools
import re

from veilmine.io.names import tidy
from veilmine.io.text import TextFile
from veilmine.sales.detection.sample import MOST_HEADING_ROWS
from veilmine.sales.layout import Layout

COMMENT_MARKS = ("#", "%", "@")
_METADATA = re.compile(rb"(?:\s*+[@%#][^\r\n]*+)++(?=[\r\n]\s*+[\d<])")
_ITEM = re.compile(r"@ITEM=(\d+)=(.*)", re.IGNORECASE)
_NUMBERS = re.compile(r"[\d <>-]+")
# After the items stands a timestamp, or their utilities.
_ANNOTATED = {"|": re.compile(r"[\d ]+\| ?\d+"), ":": re.compile(r"[\d ]+:[\d.-]+:[\d. :-]+")}
_SAMPLE_LINES = 200


def without_metadata(file: TextFile) -> tuple[TextFile, dict[str, str]]:
    """The lines of numbers, and the name of each number that has one. Other files stay whole."""
    above = _METADATA.match(file.utf8)
    if not above or not (all(map(_NUMBERS.fullmatch, _data_lines(file))) or annotated_layout(file)):
        return file, {}
    lines = [line.decode().strip() for line in above[0].splitlines()]
    names = {match[1]: tidy(match[2]) or match[1] for match in map(_ITEM.match, lines) if match}
    return file.without_first_lines(len(lines)), names


def is_numbers(file: TextFile) -> bool:
    """Whether the lines are numbers between spaces, perhaps under a heading."""
    lines = _data_lines(file)
    headings = itertools.takewhile(lambda line: line[0].isalpha(), lines[:MOST_HEADING_ROWS])
    lines = lines[len(list(headings)) :]
    return any(" " in line for line in lines) and all(map(_NUMBERS.fullmatch, lines))


def annotated_layout(file: TextFile) -> Layout | None:
    """The layout for lines in which SPMF's timestamps or utilities follow the items."""
    lines = _data_lines(file)
    for mark, form in _ANNOTATED.items():
        has_lists = any(" " in line.partition(mark)[0].strip() for line in lines)
        if has_lists and all(map(form.fullmatch, lines)):
            remarks = (f'Left out what follows the first "{mark}" in each line, as SPMF adds it.',)
            return Layout(
                "baskets",
                mark,
                item_columns=(0,),
                list_mark=" ",
                comment_marks=COMMENT_MARKS,
                remarks=remarks,
            )
    return None


def _data_lines(file: TextFile) -> list[str]:
    lines = filter(None, map(str.strip, file.lines()))
    data = (line for line in lines if not line.startswith(COMMENT_MARKS))
    return list(itertools.islice(data, _SAMPLE_LINES))
