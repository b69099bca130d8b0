"""The default protection: no value, and no narrow range of numbers, is nearly certain in a class.

1. Shares are taken among the recorded values, so a gap is no cover. Gaps have a share of their own.
2. A number stands for the narrow ranges that start at it, and a category for itself.
3. Its share of a class stays under a limit, which follows from its share of the whole table.
4. Where people have several rows, that holds for the share of the people too.
5. No person has most of a class's rows, since its commonest values would then be theirs.

The whole table meets its own limits, and so does the union of two classes that meet them.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilmine.anonymity.guarantee import ROUNDING
from veilmine.anonymity.persons import middle_rows
from veilmine.anonymity.values import RankedColumn, is_missing
from veilmine.io.grouping import first_rows
from veilmine.io.numbers import DECIMAL_MARKS, exact_number
from veilmine_common.ragged import Floats, Ints, Mask

_LIKELY, _NEARLY_CERTAIN, _NO_LIMIT = 0.8, 0.9, 2.0
# Between those, a class may have this much more of a value than the table.
_LEEWAY = 0.2
# Narrow ranges, as shares of the table's spread. A wide one may hold so much of the table that its
# limit is high, and a cluster within it still needs a low one.
_NARROW = (1 / 5, 1 / 50)
# Beside a single other value these are its opposite, as "-" is of "+".
_NEGATIVES = ("none", "nil", "-")
# What statistics packages write for a missing number.
_LOW_CODE, _HIGH_CODE = re.compile(r"-(?:1|9+)"), re.compile(r"99+(?:\.9+)?")
# A time or a month is read like a decimal, and a band by its first number.
_TIME_OR_MONTH = re.compile(r"^(\d+)[:-](\d\d)(?::(\d\d))?$")
_AMOUNT = re.compile(r"(\D*?)(-?\d(?:[\d.,' ]*\d)?)(.*)")
# Among words, these are gaps too.
_FILLER = re.compile(r"-1|-9+|99+|xx+|void|invalid", re.IGNORECASE)
# "Other/Unknown" and "n/a (moved)" are gaps, but "asthma, unspecified" is none.
_REMARK, _OR = re.compile(r" - |(?<=.)[(,;:]"), re.compile(r"(?<=\w\w) ?/ ?| or ")
# What tells "H.I.V." from "HIV", and "hep-C" from "hep C".
_PUNCTUATION = re.compile(r"[ ._'-](?=[^\W\d])|\.$")
# Fewer distinct numbers than this are more likely grades or kinds than amounts.
_MANY = 10


@dataclass(frozen=True, eq=False)
class Shares:
    """The shares under one limit. The values are numbered in order, and each starts a range."""

    # The rows that a share is of.
    counted: NDArray[np.intp]
    # The rows that add to a share, each with the first and last of the ranges that hold its value.
    rows: NDArray[np.intp]
    firsts: Ints
    lasts: Ints
    # By range. Among numbers they have one peak, so only `firsts` and `lasts` need testing.
    limits: Floats


def shares_of(values: RankedColumn, people: Ints) -> Iterator[Shares]:
    """All the shares of a sensitive column that the default protection limits."""
    places, numbers = _recorded(values)
    own = places[values.ranks]
    rows, gaps = np.flatnonzero(own >= 0), np.flatnonzero(own < 0)
    if len(gaps):
        zeros, share = np.zeros(len(gaps), np.int32), np.array([len(gaps) / len(own)])
        yield Shares(np.arange(len(own)), gaps, zeros, zeros, _limits(share, False))
    countings = [(rows, rows, False)]
    if people.max() + 1 < len(people):
        # A person has each of their categories, and the median of their numbers.
        middles = rows[middle_rows(people[rows], own[rows])]
        distinct = rows[first_rows([people[rows], own[rows]])]
        countings.append((middles, middles if len(numbers) else distinct, True))
        everybody, share = np.arange(len(own)), np.bincount(people) / len(people)
        limits = np.where(share > 1 / 2, (1 + share) / 2, 1 / 2) + ROUNDING
        yield Shares(everybody, everybody, people, people, limits)
    for starts in _first_ranges(numbers, own[rows]):
        for counted, adding, by_person in countings:
            firsts, lasts = starts[own[adding]], own[adding]
            limits = _limits(in_each_range(firsts, lasts, len(starts)) / len(counted), by_person)
            if len(numbers):
                rising, falling = (np.maximum.accumulate(each) for each in (limits, limits[::-1]))
                limits = np.minimum(rising, falling[::-1])
            yield Shares(counted, adding, firsts, lasts, limits)


def in_each_range(firsts: Ints, lasts: Ints, ranges: int) -> NDArray[np.intp]:
    """For each range, how many of the spans from `firsts` to `lasts` include it."""
    opened, closed = (np.bincount(ends, minlength=ranges) for ends in (firsts, lasts))
    return np.cumsum(opened - closed) + closed


def exposed_classes(classes: Ints, values: RankedColumn, people: Ints) -> Mask:
    """For each class, whether some share reaches its limit. Nobody may be in two classes."""
    is_exposed = np.zeros(classes.max() + 1, np.bool_)
    for shares in shares_of(values, people):
        sizes = np.bincount(classes[shares.counted], minlength=len(is_exposed))
        own = classes[shares.rows].astype(np.int64) << 32
        firsts, lasts = np.sort(own | shares.firsts), np.sort(own | shares.lasts)
        for keys in (firsts, lasts):
            counts = np.searchsorted(firsts, keys, "right") - np.searchsorted(lasts, keys, "left")
            is_over = counts >= shares.limits[keys & 0xFFFFFFFF] * sizes[keys >> 32]
            is_exposed[keys[is_over] >> 32] = True
    return is_exposed


def are_gaps(values: RankedColumn) -> Mask:
    """For each of the column's values, whether it only says that nothing is on record."""
    return _recorded(values)[0] < 0


def _limits(table_shares: Floats, by_person: bool) -> Floats:
    """The limit on each value's share of a class, given its share of the table."""
    limits = np.clip(table_shares + _LEEWAY, _LIKELY, _NEARLY_CERTAIN)
    # Most people may have several common values, and few classes could lack each of them.
    beyond = _NO_LIMIT if by_person else (1 + table_shares) / 2
    is_open = table_shares < _NEARLY_CERTAIN - ROUNDING
    return np.where(is_open, limits, beyond) - ROUNDING


def _first_ranges(numbers: Floats, places: Ints) -> Iterator[Ints]:
    """For each width of range: by value, the first range that holds it."""
    if not len(numbers):
        yield np.arange(places.max() + 1, dtype=np.int32)
        return
    # An outlier widens only its own range, and a crowd of like values narrows only theirs.
    ascending, most = numbers[np.sort(places)], -(-9 * len(places) // 10)
    spread = (ascending[most - 1 :] - ascending[: len(places) - most + 1]).min()
    scales = np.maximum(spread, abs(numbers - ascending[len(places) // 2])) * (1 + ROUNDING)
    for width in _NARROW:
        yield np.searchsorted(numbers + width * scales, numbers).astype(np.int32)


def _recorded(values: RankedColumn) -> tuple[Ints, Floats]:
    """Each value's place among the recorded ones, or -1, and any number that each place has."""
    numbers = np.append(values.positions, np.nan)[: len(values.texts)]
    if values.is_ordered:
        numbers[_missing_codes(values)] = np.nan
    else:
        numbers = _amounts(values.texts)
    distinct = np.unique(numbers[~np.isnan(numbers)])
    if len(distinct) > 1:
        places = np.where(np.isnan(numbers), -1, np.searchsorted(distinct, numbers))
        return places.astype(np.int32), distinct
    is_recorded = np.array([not is_missing(text) for text in values.texts])
    if not values.is_ordered:
        meanings = [_meaning(text) for text in values.texts]
        place_of = {each: place for place, each in enumerate(dict.fromkeys(["", *meanings]), -1)}
        # With fewer, what looked like a gap or a second spelling is the other answer.
        if len(place_of) > 2:
            return np.array([place_of[each] for each in meanings], np.int32), np.zeros(0)
    if is_recorded.sum() < 2:
        is_recorded |= [text.lower() in _NEGATIVES for text in values.texts]
    if is_recorded.sum() > 1:
        places = np.where(is_recorded, np.cumsum(is_recorded) - 1, -1)
    else:
        # Beside just one value, as in a tick box, a gap means "no".
        places = np.unique(is_recorded, return_inverse=True)[1]
        places = places if places.any() else np.arange(len(places))
    return places.astype(np.int32), np.zeros(0)


def _meaning(text: str) -> str:
    """A key that is equal for spellings of one category, and empty for a gap."""
    parts = filter(None, _OR.split(_REMARK.split(text)[0].strip()))
    is_gap = _FILLER.fullmatch(text) or any(map(is_missing, [text, *parts]))
    return "" if is_gap else _PUNCTUATION.sub("", text).casefold()


def _missing_codes(values: RankedColumn) -> list[int]:
    """The ranks of a lone -999 or 9999 beyond the column's real numbers."""
    numbers, texts, last = values.positions, values.texts, len(values.positions) - 1
    if len(numbers) < _MANY:
        return []
    is_low = bool(_LOW_CODE.fullmatch(texts[0]) and numbers[1] >= 0)
    is_high = bool(_HIGH_CODE.fullmatch(texts[last]) and numbers[last] > 1.5 * numbers[last - 1])
    return [0] * is_low + [last] * is_high


def _amounts(texts: list[str]) -> Floats:
    """The numbers in categories such as `24 kg`, or among words. NaN for every other value."""
    by_unit: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for rank, text in enumerate(texts):
        if match := _AMOUNT.fullmatch(_TIME_OR_MONTH.sub(r"\1.\2\3", text)):
            by_unit[match[1].strip(), re.sub(r"[\d.,]", "", match[3]).strip()][rank] = match[2]
    digits, numbers = max(by_unit.values(), key=len, default={}), np.full(len(texts), np.nan)
    # Plain numbers alone are categories only because --type says so.
    is_plain = all(digits.get(at, "").lstrip("0") == text for at, text in enumerate(texts) if text)
    if len(set(digits.values())) < _MANY or len(digits) < len(texts) / 2 or is_plain:
        return numbers
    readings = ([exact_number(text, mark) for text in digits.values()] for mark in DECIMAL_MARKS)
    best = min(readings, key=lambda reading: sum(number is None for number in reading))
    numbers[list(digits)] = [np.nan if number is None else float(number) for number in best]
    return numbers
