"""Postcodes: knowing them, one spelling for each, and their prefixes."""

import re
from collections.abc import Sequence

from veilmine.tables.limits import LONGEST_POSTCODE

_TITLE = re.compile(
    r"(?<![a-z])(?:zip|post ?code|postal|plz|postleitzahl|cep|pin ?code|eircode)|(?:zip|post)code"
)
_LIKE_A_CODE = re.compile(r"\d{3}|[A-Za-z]\d")
# Such a column is about the area, as "zip median income" is.
_MEASURE = re.compile(r"\b(?:income|count|population|median|mean|average|rate|share|votes?)\b")
# British and Canadian codes, whose last three characters follow a space.
_SPACED = re.compile(r"([A-Z]{1,2}\d[A-Z\d]?) ?(\d[A-Z]{2})|([A-Z]\d[A-Z]) ?(\d[A-Z]\d)")
_WITH_ZERO = re.compile(r"0\d{4}(?:-\d{4})?")
_DIGITS = re.compile(r"\d{5}(?:-\d{4})?")
# As pandas writes a column with gaps, and as exports keep a spreadsheet from dropping the zero.
_AS_NUMBER = re.compile(r'^(\d+)\.0$|^="(.+)"$')


def are_postcodes(title: str, texts: Sequence[str]) -> bool:
    if not texts or max(map(len, texts)) > LONGEST_POSTCODE:
        return False
    words = re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", title).lower()
    if _TITLE.search(words) and not _MEASURE.search(words):
        return any(map(_LIKE_A_CODE.search, texts))
    if all(map(_DIGITS.fullmatch, texts)):
        return any(map(_WITH_ZERO.fullmatch, texts))
    return all(_SPACED.fullmatch(text.upper()) for text in texts)


def postcode_texts(texts: Sequence[str]) -> list[str]:
    codes = [_AS_NUMBER.sub(r"\1\2", " ".join(text.upper().split())) for text in texts]
    # A spreadsheet takes 02141 for a number, and drops the zero.
    if any(map(_DIGITS.fullmatch, codes)):
        codes = [code.zfill(5) if code.isdecimal() and len(code) > 2 else code for code in codes]
    matches = map(_SPACED.fullmatch, codes)
    return [
        " ".join(filter(None, match.groups())) if match else code
        for code, match in zip(codes, matches, strict=True)
    ]


def prefix_paths(codes: Sequence[str]) -> list[tuple[str, ...]]:
    """For each code: itself, then ever shorter prefixes, as `0214*` and `021**`."""
    longest = max(map(len, codes), default=0)
    is_even = all(len(code) == longest for code in codes)

    def prefix(code: str, length: int) -> str:
        return code[:length] + "*" * (longest - length if is_even else 1)

    return [
        (code, *(prefix(code, length) for length in range(longest - 1, 0, -1))) for code in codes
    ]
