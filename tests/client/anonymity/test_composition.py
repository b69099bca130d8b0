import pytest

import veilmine
from tests.support import anonymity_oracle as oracle
from tests.support.anonymity_oracle import JOBS, QUASI
from veilmine.anonymity.composition import Pinned

pytestmark = pytest.mark.xdist_group("tables")

ROLES = {"quasi": QUASI, "sensitive": "illness", "hierarchies": {"job": JOBS}}
PEOPLE = oracle.people(2, 300)


def part(start, stop):
    return {title: cells[start:stop] for title, cells in PEOPLE.items()}


def releases(**request):
    samples = part(0, 200), part(100, 300)
    return [veilmine.anonymize(sample, **ROLES, **request).columns() for sample in samples]


def candidates(release):
    """For each of the shared people."""
    fits = {
        (title, cell): oracle.covered(cell, title, PEOPLE[title], release[title])
        for title in QUASI
        for cell in set(release[title])
    }
    rows = set(oracle.rows_of(release, [*QUASI, "illness"]))
    return [
        {
            row[-1]
            for row in rows
            if all(person[at] in fits[t, row[at]] for at, t in enumerate(QUASI))
        }
        for person in oracle.rows_of(part(100, 200), QUASI)
    ]


@pytest.mark.parametrize("request_", [{"k": 2, "l": 1}, {"k": 2}, {"k": 3, "l": 1}])
def test_the_attack_equals_the_oracles(request_):
    both = releases(**request_)
    risk = veilmine.composition_risk(part(100, 200), *both, **ROLES)
    one, other = map(candidates, both)
    attacks = one, other, list(map(set.intersection, one, other))
    assert risk.people == 100
    assert risk.certain == Pinned(*(sum(len(left) == 1 for left in each) for each in attacks))
    assert risk.certain.both > risk.certain.first


def test_dlink_blunts_the_attack():
    plain, linked = (
        veilmine.composition_risk(part(100, 200), *releases(k=2, dlink=dlink), **ROLES).likely.both
        for dlink in (None, 2)
    )
    assert linked < plain / 3


def test_overlapping_classes_leave_a_good_guess_and_open_ends_are_respected():
    people = {"age": [20, 21, 30, 45, 99], "illness": ["flu", "flu", "pox", "gout", "flu"]}
    first = {"age": ["[20, 30["] * 2 + ["[20, 50]"] * 2, "illness": ["flu", "flu", "pox", "gout"]}
    second = {"age": ["*"] * 3, "illness": ["flu", "pox", "mumps"]}
    risk = veilmine.composition_risk(people, first, second, quasi="age", sensitive="illness")
    assert (risk.people, risk.certain, risk.likely) == (4, Pinned(0, 0, 1), Pinned(2, 0, 3))
    assert risk.notes[0].startswith("Left out 1 row")


def test_buckets_are_not_taken_for_classes():
    first, second = releases(k=5, form="bucketized")
    with pytest.raises(veilmine.InputError, match="bucketized or sliced"):
        veilmine.composition_risk(part(100, 200), first, second, **ROLES)
