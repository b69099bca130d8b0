"""Finding which rows are one person's, since k counts people.

A title that plainly names the person settles it. If a column's title, or the likeness of the rows
that share a value in it, only suggests that it names people, the user is asked.
"""

import math
import re
from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from veilmine.anonymity.source import InputTable
from veilmine.anonymity.values import distinct_pairs, is_missing, quoted_in_list, read_values
from veilmine.io.dates import parse_date
from veilmine.io.grouping import groups_of
from veilmine.io.names import join_names, name_key
from veilmine.parameters import parameters
from veilmine.phrasing import counted
from veilmine.sales.basket_ids import id_key
from veilmine_common.errors import InputError
from veilmine_common.ragged import Floats, Ints, Mask

EACH_ROW = "none"

# Titles are matched in lower case, with nothing but their letters.
_PERSON = (
    "(?:patient(?:en)?|pat|pt|customer|cust|client|user|member|employee|emp|staff|worker|student"
    "|pupil|person(?:al|nel)?|individual|subject|subj|participant|respondent|resident|citizen"
    "|applicant|candidate|donor|subscriber|guest|visitor|buyer|shopper|passenger|beneficiary"
    "|(?:policy|card|account)holder|insured|claimant|borrower|tenant|voter|player|kunden?"
    "|mitarbeiter|paciente|cliente|usuario|klant)"
)
_ID = "(?:id|identifier|no|nr|num|number|nummer|code|key|ref|reference|[ug]uid|hash|pseudonym)"
_PREFIX = "(?:hashed|anon|anonymous|unique|pseudo)?"
_PERSONS_ID = re.compile(f"{_PREFIX}(?:{_PERSON}{_PREFIX}{_ID}|id{_PERSON})")
_PERSONAL = re.compile(
    f"{_PREFIX}{_PERSON}?(?:ssn|socialsecurity|mrn|medicalrecord|nhs|nino|passport|nationalid"
    f"|email(?:address)?|username|usubjid){_ID}?"
)
_ONLY_ID = re.compile(f"{_PREFIX}(?:[a-z]?id|identifier|[ug]uid|pseudonym)")
_NAME = re.compile(f"(?:{_PERSON}|full)?name")
_NAME_PART = re.compile(f"{_PERSON}?(?:first|last|given|family|sur|fore|vor|nach)name")
_SUGGESTIVE = re.compile(
    f"{_PERSON}|{_ID}|(?:phone|telephone|mobile|login|account|card|loyalty(?:card)?){_ID}?"
)
# These fix where somebody lives or what they do, as a person's id would.
_NO_PERSON = re.compile(
    "(?:shop|store|branch|site|office|ward|clinic|hospital|practice|school|department|dept|team"
    "|company|employer|region|area|district|county|state|country|city|town|street|job|occupation"
    f"|product|sku|zip|post(?:al)?|plz)(?:{_ID}|name)?"
)
_ENDS_AS_ID = re.compile(f".*{_ID}")
# A code such as P017, an address such as a@b.org, or a long number.
_LIKE_AN_ID = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w-]+|\S+@\S+|[\d ()+-]{7,}")
_FRACTION = re.compile(r"\W?[\d.,]*[.,]\d*[1-9]\d*\W?")
_GENERALISED = re.compile(r"[\[\]{][^,]*,.*|\(rare\)|[^*]+\*+")
# As a spreadsheet or pandas rewrites a number.
_PADDING = re.compile(r"^0*(\d+)(?:\.0+)?$")
_UNSPACED = re.compile("[!-~]*")

_SAMPLED_VALUES, _LONGEST_ID = 200, 100
# A column with fewer values is a flag or a kind, unless its title ends in "id" or the like.
_FEWEST_VALUES = 5
# Numbers and dates within this share of their spread are alike, as ages are from visit to visit.
_DRIFT = 0.1
# Rows must be so alike that chance would do it this seldom.
_BY_CHANCE = 1e-4
# Random pairs of rows, which show what chance does.
_PAIRS = 2**13


class _Evidence(IntEnum):
    """How strongly a column's title says that it names people."""

    SILENT, SOME_ID, SUGGESTIVE, NAME, ONLY_ID, PLAIN = range(6)


def people_of(
    source: InputTable, named: Sequence[str], quasi: Sequence[int], sensitive: Sequence[int]
) -> tuple[Ints, list[int]]:
    """Each row's person, numbered from 0, and the columns that tell. `named` is `person=`."""
    table, likeness = source.table, _Likeness(source, quasi)
    chosen: _IdCandidate | None = None
    if not named:
        chosen = _chosen(source, _candidates(source, quasi, sensitive, likeness))
    elif list(map(name_key, named)) != [EACH_ROW] or table.has(EACH_ROW):
        chosen = _IdCandidate(source, source.positions(named), _Evidence.PLAIN, likeness)
    if not chosen:
        return np.arange(len(table), dtype=np.int32), []
    ids, is_unknown = chosen.ids, chosen.ids < 0
    if is_unknown.any():
        # They may well be one person's, and counting too few people is the safe mistake.
        alike = groups_of([table.columns[at].codes for at in quasi] or [np.arange(len(ids))])
        ids = np.where(is_unknown, ids.max() + 1 + alike, ids)
    people = np.unique(ids, return_inverse=True)[1].astype(np.int32)
    if (count := int(people.max()) + 1) < len(people):
        note = f"By {chosen.name}, the {len(people):,} rows are of {counted_people(count)}."
        if unknown := int(is_unknown.sum()):
            note += f" Of {counted(unknown, 'row')} without it, like rows count as one person."
        source.notes.append(note)
    return people, chosen.columns


def counted_people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def people_in(groups: Ints, people: Ints) -> NDArray[np.intp]:
    """How many people each group of rows has. `people` leaves no number out."""
    if people.max() + 1 == len(people):
        return np.bincount(groups)
    return np.bincount(distinct_pairs(groups, people)[0])


def middle_rows(people: Ints, ranks: Ints) -> NDArray[np.intp]:
    """For each person in turn, the row with their median rank."""
    sizes = np.unique(people, return_counts=True)[1]
    return np.lexsort((ranks, people))[np.cumsum(sizes) - sizes + sizes // 2]


class _Likeness:
    """A test of whether two rows have like quasi-identifiers."""

    def __init__(self, source: InputTable, quasi: Sequence[int]) -> None:
        self._table, self._quasi = source.table, quasi

    @cached_property
    def _columns(self) -> dict[int, tuple[Floats, float]]:
        """Each row's number, and how far two may differ. A column of one value tells nothing."""
        columns = {}
        for at in (at for at in self._quasi if len(self._table.columns[at].texts) > 1):
            try:
                values = read_values(self._table, at)
            except InputError:
                values = read_values(self._table, at, "category")
            columns[at] = values.ranks.astype(np.float64), 0.0
            if len(values.positions) > 1:
                numbers = np.append(values.positions, np.nan)[values.ranks]
                low, high = np.nanquantile(numbers, [0.05, 0.95])
                columns[at] = np.nan_to_num(numbers, nan=-1e300), _DRIFT * (high - low)
        return columns

    def others(self, columns: Sequence[int]) -> int:
        """The number of telling quasi-identifiers outside `columns`."""
        return len(self._columns.keys() - columns)

    def of(
        self, one: NDArray[np.intp], other: NDArray[np.intp], columns: Sequence[int], share: float
    ) -> Mask:
        """Which pairs of rows agree in this share of the quasi-identifiers outside `columns`."""
        agreeing = np.zeros(len(one), np.int64)
        for at, (numbers, drift) in self._columns.items():
            if at not in columns:
                agreeing += abs(numbers[one] - numbers[other]) <= drift
        return agreeing >= share * self.others(columns) - 1e-9


class _IdCandidate:
    """One or more columns that may name each row's person."""

    def __init__(
        self, source: InputTable, columns: list[int], evidence: _Evidence, likeness: _Likeness
    ) -> None:
        self.columns, self.evidence, self._likeness = columns, evidence, likeness
        self.name = join_names(map(source.title, columns))
        parts = [_ranked_ids(source, at) for at in columns]
        # -1 where a row has none.
        self.ids = np.where(np.max(parts, axis=0) < 0, -1, groups_of([ids + 1 for ids in parts]))
        order = np.flatnonzero(self.ids >= 0)
        order = order[np.argsort(self.ids[order], kind="stable")]
        is_repeat = self.ids[order[1:]] == self.ids[order[:-1]]
        self._earlier, self._later = order[:-1][is_repeat], order[1:][is_repeat]
        self.repeats = len(self._later)
        self.values = len(order) - self.repeats

    @property
    def is_steady(self) -> bool:
        """Whether most rows are like the one before with their id."""
        return bool(self._likeness.of(self._earlier, self._later, self.columns, 0.5).mean() >= 0.5)

    @property
    def is_beyond_chance(self) -> bool:
        """Whether rows that share an id are far more alike than others."""
        if self._likeness.others(self.columns) < 1 + (self.evidence == _Evidence.SILENT):
            return False
        # A till's or a doctor's rows may share a town, but little else.
        shares = (1 / 2, 2 / 3, 1) if self.evidence >= _Evidence.SUGGESTIVE else (2 / 3,)
        return any(map(self._is_beyond_chance, shares))

    def _is_beyond_chance(self, agreeing: float) -> bool:
        is_alike = self._likeness.of(self._earlier, self._later, self.columns, agreeing)
        one, other = np.random.default_rng(0).integers(len(self.ids), size=(2, _PAIRS))
        chance = (self._likeness.of(one, other, self.columns, agreeing).sum() + 1) / (_PAIRS + 2)
        share, needed = is_alike.mean(), -math.log(_BY_CHANCE)
        if self.evidence >= _Evidence.SUGGESTIVE:
            # Among namesakes, one person's rows would not show in the average.
            unlike = np.bincount(self.ids[self._later], ~is_alike)
            run = np.bincount(self.ids[self._later])[unlike == 0].max(initial=0)
            if -run * math.log(chance) > needed + math.log(np.count_nonzero(unlike) + 1):
                return True
            needed /= 2
        # Chernoff's bound on the binomial tail.
        pairs = (share, chance), (1 - share, 1 - chance)
        surprise = self.repeats * sum(seen * math.log(seen / due) for seen, due in pairs if seen)
        return bool(share >= (1 + chance) / 2 and surprise > needed)


def _candidates(
    source: InputTable, quasi: Sequence[int], sensitive: Sequence[int], likeness: _Likeness
) -> list[_IdCandidate]:
    """The columns that may name people, those with the plainest titles first."""
    found, name_parts = [], []
    for at, column in enumerate(source.table.columns):
        letters = "".join(filter(str.isalpha, name_key(source.title(at)).replace("#", "no")))
        sample = [
            text[:_LONGEST_ID] for text in column.texts[:_SAMPLED_VALUES] if not is_missing(text)
        ]
        if not sample or 2 * sum(bool(_GENERALISED.fullmatch(t)) for t in sample) >= len(sample):
            continue
        if _NAME_PART.fullmatch(letters):
            name_parts.append(at)
            continue
        evidence = _evidence_in_title(letters, sample)
        if evidence is None or (evidence < _Evidence.SUGGESTIVE and at in (*quasi, *sensitive)):
            continue
        if evidence >= _Evidence.SUGGESTIVE or not _are_fractions_or_dates(sample):
            found.append(_IdCandidate(source, [at], evidence, likeness))
    if name_parts:
        found.append(_IdCandidate(source, name_parts, _Evidence.NAME, likeness))
    return sorted(found, key=lambda candidate: -candidate.evidence)


def _evidence_in_title(letters: str, sample: Sequence[str]) -> _Evidence | None:
    """What a title and a sample of its values suggest, or None if they rule people out."""
    are_codes = 2 * sum(bool(_LIKE_AN_ID.fullmatch(text)) for text in sample) > len(sample)
    if _PERSONS_ID.fullmatch(letters) or (are_codes and re.fullmatch(_PERSON, letters)):
        return _Evidence.PLAIN
    if _ONLY_ID.fullmatch(letters) and len(sample) > 1:
        return _Evidence.ONLY_ID
    if _NO_PERSON.fullmatch(letters) or (len(sample) < _FEWEST_VALUES and not are_codes):
        return None
    for pattern, evidence in (
        (_PERSONAL, _Evidence.PLAIN),
        (_NAME, _Evidence.NAME),
        (_SUGGESTIVE, _Evidence.SUGGESTIVE),
    ):
        if pattern.fullmatch(letters):
            return evidence
    return _Evidence.SOME_ID if are_codes or _ENDS_AS_ID.fullmatch(letters) else _Evidence.SILENT


def _are_fractions_or_dates(sample: Sequence[str]) -> bool:
    found = sum(bool(_FRACTION.fullmatch(text) or parse_date(text)) for text in sample)
    return 2 * found > len(sample)


def _ranked_ids(source: InputTable, at: int) -> Ints:
    """Each row's id as a rank, or -1. Ids are sorted, so the file's order changes nothing."""
    column = source.table.columns[at]
    keys, together = column.texts, "".join(column.texts)
    # Millions of ids nearly always have one letter case and no spaces, and are their own keys.
    if not (_UNSPACED.fullmatch(together) and together in (together.upper(), together.lower())):
        keys = list(map(id_key, keys))
    keys = [
        "" if is_missing(key) else _PADDING.sub(r"\1", key) if key[0].isdecimal() else key
        for key in keys
    ]
    rank_of = {key: rank for rank, key in enumerate(sorted({"", *keys}), -1)}
    return np.array([rank_of[key] for key in keys], np.int32)[column.codes]


def _chosen(source: InputTable, candidates: Sequence[_IdCandidate]) -> _IdCandidate | None:
    """The candidate that names the people, or None if each row is one. Refuses if unclear."""
    rows = len(source.table)
    is_settled = any(
        each.values == rows and each.evidence in (_Evidence.PLAIN, _Evidence.NAME)
        for each in candidates
    )
    repeating = [each for each in candidates if each.repeats]
    plain = [each for each in repeating if each.evidence == _Evidence.PLAIN]
    if is_settled:
        unclear = [each for each in plain if each.is_beyond_chance]
    else:
        steady = [each for each in plain if each.is_steady]
        if steady[1:]:
            steady = [each for each in steady if each.is_beyond_chance] or steady
        # Such as an id and an address, of which one may be missing here and there.
        for best in steady:
            if all(_covers(best, other) for other in steady):
                return best
        unclear = steady or [
            each
            for each in repeating
            if each.evidence >= _Evidence.ONLY_ID or each.is_beyond_chance
        ]
    if not unclear:
        return None
    titles = (map(source.title, each.columns) for each in unclear[:3])
    choice = " or ".join(parameters(person=",".join(map(quoted_in_list, some))) for some in titles)
    raise InputError(
        f"In {source.table.name}, rows with the same {unclear[0].name} may be one person's. "
        f"Give {choice} if so, or `person={EACH_ROW!r}` if each row is another person."
    )


def _covers(one: _IdCandidate, other: _IdCandidate) -> bool:
    """Whether rows that are one person's by `other` are so by `one`."""
    rows = other.ids >= 0
    pairs = np.unique(groups_of([other.ids[rows], one.ids[rows] + 1]))
    return len(pairs) == other.values and bool((one.ids[rows] >= 0).all())
