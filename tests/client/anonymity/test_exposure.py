import random
from collections import Counter

import numpy as np
import pytest

import veilmine
from tests.support import anonymity_oracle as oracle
from veilmine.anonymity.exposure import exposed_classes
from veilmine.anonymity.guarantee import Guarantee
from veilmine.anonymity.search.constraints import constraints_of, is_class
from veilmine.anonymity.source import InputTable

pytestmark = pytest.mark.xdist_group("tables")


def classes_of(secrets, **request):
    """The secrets of each class, where neighbours in the list are neighbours in age."""
    table = {"age": [at * 100 // len(secrets) for at in range(len(secrets))], "secret": secrets}
    table["row"] = range(len(secrets))
    written = veilmine.anonymize(table, quasi="age", sensitive="secret", keep="row", **request)
    classes = oracle.classes(written.columns(), ["age"], "row")
    return [[secrets[int(row)] for row in rows] for rows in classes]


def share_within(numbers, width):
    return max(sum(low <= n <= low + width for n in numbers) for low in numbers) / len(numbers)


@pytest.mark.parametrize("share", [0.5, 0.65, 0.75, 0.85, 0.96])
def test_no_value_is_nearly_certain_unless_the_table_makes_it_so(share):
    chance = random.Random(0)
    secrets = sorted(["no"] * round(400 * share) + ["yes"] * round(400 * (1 - share)))
    for _ in range(60):
        one, other = chance.sample(range(400), 2)
        secrets[one], secrets[other] = secrets[other], secrets[one]
    classes = classes_of(secrets)
    assert len(classes) > 3
    assert not any(oracle.is_nearly_revealed(some, secrets) for some in classes)
    assert any(oracle.is_nearly_revealed(some, secrets) for some in classes_of(secrets, l=2))


@pytest.mark.parametrize(
    "gaps",
    [
        *("", "N/A", "n.a.", "NULL", "--", "?", "\\N", "<NA>", "999|-9|xxx", "Not Mapped"),
        *("Not recorded|unknown|Prefer not to say", "Other/Unknown|n/a - moved|Unknown (left)"),
    ],
)
def test_no_spelling_of_a_gap_is_cover_for_a_value(gaps):
    gaps = gaps.split("|")
    secrets = ["HIV"] * 7 + (gaps * 3)[:3] + ["flu", "gout", "pox"] * 10
    for some in classes_of(secrets):
        recorded = [value for value in some if value not in gaps]
        assert recorded.count("HIV") < 0.8 * len(recorded)


def test_punctuation_makes_no_second_value():
    for some in classes_of(["HIV"] * 6 + ["H.I.V.", "HIV."] * 2 + ["flu", "gout", "pox"] * 10):
        assert sum(value.startswith("H") for value in some) < 0.8 * len(some)


@pytest.mark.parametrize(
    "pair", [("A+", "A-"), ("flu, unspecified", "gout, unspecified"), ("999", "x"), ("a b", "a-b")]
)
def test_values_that_only_resemble_a_gap_or_each_other_are_two(pair):
    table = {"age": [1] * 10 + [2] * 10, "secret": [*pair] * 5 + [*pair[::-1]] * 5}
    release = veilmine.anonymize(table, quasi="age", sensitive="secret")
    assert (release.loss, release.cautions) == (0, ())


@pytest.mark.parametrize("form", ["{0}:{1:02}:30", "20{0}-{1:02}", "{0}{1:02}0-{0}{1:02}9"])
def test_times_months_and_bands_are_not_pinned_either(form):
    secrets = [form.format(first, second) for first in (10, 15, 23) for second in range(1, 13)]
    cluster = {text: at // 12 for at, text in enumerate(secrets)}
    assert all(share_within([cluster[v] for v in some], 0) < 0.8 for some in classes_of(secrets))


def test_having_nothing_on_record_is_not_nearly_certain_either():
    for some in classes_of(["None"] * 30 + ["flu", "gout", "pox"] * 10):
        assert some.count("None") < 0.8 * len(some)


def test_a_dash_beside_a_plus_is_an_answer():
    for some in classes_of(["+", ""] * 10 + ["-", "+", "-", "-"] * 5):
        assert {"+", "-"} <= set(some)


@pytest.mark.parametrize(
    ("sizes", "form", "extra"),
    [
        ((30, 30, 30), "{}", []),
        ((30, 30, 30), "{}", [10**9]),
        ((170, 15, 15), "{}", []),
        ((30, 30, 30), "{} EUR", []),
        ((30, 30, 30), "0{}", []),
        ((30, 30, 30), "{}", ["on leave", "hourly"] * 20),
        ((30, 30, 30), "{}", [-999] * 40),
        ((30, 30, 30), "{}", ["not stated"] * 40),
    ],
    ids=["even", "outlier", "skewed", "units", "padded", "words", "a code", "gaps"],
)
def test_no_number_is_pinned_to_a_narrow_range(sizes, form, extra):
    chance = random.Random(0)
    bands = zip((30_000, 52_000, 140_000), sizes, strict=True)
    pay = [band + chance.randrange(400) for band, size in bands for _ in range(size)]
    secrets, amounts = [form.format(n) for n in pay], {form.format(n): n for n in pay}
    for value in extra:
        secrets.insert(chance.randrange(len(secrets)), value)
    classes = classes_of(secrets)
    assert len(classes) > 1
    for some in classes:
        assert share_within([amounts.get(v, v) for v in some if v in (*amounts, 10**9)], 9000) < 0.9


def test_a_cluster_within_a_fuller_range_has_a_limit_of_its_own():
    secrets = [band + 7 * n for band in (30_000, 40_000, 150_000) for n in range(40)]
    assert all(share_within(some, 300) < 0.8 for some in classes_of(secrets))


def test_a_table_that_is_narrow_itself_can_be_cut_and_its_few_others_are_not_pinned():
    chance = random.Random(0)
    secrets = [20_000 + chance.randrange(300) for _ in range(380)]
    secrets += [90_000 + chance.randrange(300) for _ in range(20)]
    classes = classes_of(secrets)
    assert len(classes) > 20
    assert all(sum(pay > 50_000 for pay in some) < 0.8 * len(some) for some in classes)


def test_an_explicit_l_keeps_its_meaning_and_says_what_it_gives_away():
    table = {"job": ["cook"] * 10 + ["vet"] * 10, "pay": [*range(100, 110), *range(900, 910)]}
    release = veilmine.anonymize(table, quasi="job", sensitive="pay", l=2)
    assert (release.loss, release.anonymity.sensitive[0].nearly_revealed_rows) == (0, 20)
    assert "20 rows all but give pay away" in release.cautions[0]
    assert veilmine.check_anonymity(table, quasi="job", sensitive="pay") == release.anonymity


def test_many_rows_of_one_person_are_no_cover_for_the_others():
    ids = [*range(9), *[9] * 12, *range(10, 40)]
    illnesses = ["HIV"] * 9 + ["flu", "gout"] * 6 + ["flu", "gout", "pox"] * 10
    table = {"patient_id": ids, "age": ids, "illness": illnesses}
    written = veilmine.anonymize(table, quasi="age", sensitive="illness", keep="patient_id")
    for people in oracle.classes(written.columns(), ["age"], "patient_id"):
        assert sum(int(person) < 9 for person in set(people)) < 0.8 * len(set(people))


@pytest.mark.parametrize(("visits", "most"), [(10, 1 / 2), (40, 1 / 2), (180, 4 / 5)])
def test_no_person_has_most_of_a_class_unless_they_have_most_of_the_table(visits, most):
    ids = [*range(120), *[120] * visits]
    illnesses = ["flu", "gout", "pox"] * 40 + ["HIV", "hepatitis"] * (visits // 2)
    table = {"patient_id": ids, "age": ids, "illness": illnesses}
    written = veilmine.anonymize(table, quasi="age", sensitive="illness", keep="patient_id")
    classes = oracle.classes(written.columns(), ["age"], "patient_id")
    assert len(classes) > 3
    assert all(max(Counter(people).values()) <= most * len(people) for people in classes)


@pytest.mark.parametrize("seed", range(12))
def test_the_search_and_the_check_agree_and_valid_classes_can_merge(seed):
    chance, verdicts = random.Random(seed), Counter()
    people = np.array([*range(60), *chance.choices(range(60), k=seed % 2 * 40)], np.int32)
    secrets = [
        chance.choices("abc", [7, 2, 1], k=len(people)),
        [chance.choice([0] * 3 + [500]) + chance.randrange(60) for _ in people],
        [chance.choice([None, 1, 1, 1, 2, 9]) for _ in people],
    ][seed % 3]
    values = InputTable({"secret": secrets, "other": people}, []).values(0)
    constraints, valid = constraints_of(Guarantee(1, 2, limits_shares=True), [values], people), []
    for _ in range(80):
        chosen = chance.sample(range(60), chance.randint(2, 12))
        inside = np.isin(people, chosen)
        is_exposed = exposed_classes(inside.astype(np.int32), values, people)[1]
        assert is_class(constraints, np.array(chosen)) != is_exposed
        if seed % 6 == 0:
            some = [secrets[person] for person in chosen]
            assert is_exposed == oracle.is_nearly_revealed(some, secrets)
        if not is_exposed:
            others = next((other for other in valid if set(other).isdisjoint(chosen)), [])
            assert is_class(constraints, np.array(chosen + others))
            valid.insert(0, chosen)
        verdicts[bool(is_exposed)] += 1
    assert min(verdicts[True], verdicts[False]) > 3
