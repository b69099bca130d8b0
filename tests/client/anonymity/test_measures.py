import random
from collections import Counter

import numpy as np
import pytest

import veilmine
from tests.support import anonymity_oracle as oracle
from veilmine.anonymity.measures import ValueCounts
from veilmine.anonymity.source import InputTable


@pytest.mark.parametrize(
    ("salaries", "distance"),
    [
        ({3, 4, 5}, 3 / 8),
        ({6, 8, 11}, 1 / 6),
        ({7, 9, 10}, 17 / 72),
        ({3, 5, 9}, 1 / 6),
        ({4, 7, 10}, 1 / 12),
    ],
)
def test_known_distances_to_the_salaries_from_3_to_11(salaries, distance):
    everybody = list(range(3, 12))
    classes = np.array([salary not in salaries for salary in everybody], np.int32)
    tally = ValueCounts(classes, InputTable({"salary": everybody}, []).values(0))
    assert tally.distances()[0] == pytest.approx(distance)
    assert oracle.distance(list(salaries), everybody) == pytest.approx(distance)


@pytest.mark.parametrize("seed", range(30))
def test_every_figure_equals_the_oracles(seed):
    chance = random.Random(seed)
    table = oracle.people(seed, chance.choice([3, 20, 150]))
    quasi, title = (
        chance.sample(["town", "job"], chance.randint(1, 2)),
        ["illness", "pay"][seed % 2],
    )
    link = veilmine.DLink(2, 0, chance.choice([None, 7]))
    found = veilmine.check_anonymity(table, quasi=quasi, sensitive=title, dlink=link)

    classes, everybody = oracle.classes(table, quasi, title), table[title]
    column, sizes = found.sensitive[0], list(map(len, classes))
    assert found.class_sizes == Counter(sizes)
    assert (found.k, found.unique_rows) == (min(sizes), sizes.count(1))
    assert found.average_risk == pytest.approx(np.mean([1 / len(c) for c in classes for _ in c]))
    assert found.l == min(len(set(some)) for some in classes)
    assert column.revealed_rows == sum(len(some) for some in classes if len(set(some)) == 1)
    assert [found.t, column.entropy_l, column.c, column.link_probability] == pytest.approx(
        [
            max(oracle.distance(some, everybody) for some in classes),
            min(map(oracle.entropy_l, classes)),
            max(oracle.dominance(some, 2) for some in classes),
            min(oracle.link_chance(some, everybody, 2, link.other_rows) for some in classes),
        ]
    )


def test_the_papers_table_3_has_k_1():
    table = {
        "Race": ["Black"] * 6 + ["White"],
        "Birth": [1965] * 4 + [1964] * 3,
        "Gender": list("MMFFFFM"),
        "Zip": ["0214*"] * 2 + ["0213*"] * 5,
    }
    assert veilmine.check_anonymity(table).class_sizes == {1: 1, 2: 3}


def test_a_missing_value_makes_its_own_class_and_counts_as_a_secret():
    table = {"age": [30, 30, 30, None], "illness": ["flu", None, "flu", "flu"]}
    found = veilmine.check_anonymity(table, sensitive="illness")
    assert (found.class_sizes, found.sensitive[0].revealed_rows) == ({1: 1, 3: 1}, 1)


@pytest.mark.parametrize("secret", ["*", "7"])
@pytest.mark.parametrize("hidden", [1, 3])
def test_a_wholly_suppressed_row_is_nobodys_class(secret, hidden):
    table = {
        "age": ["<40", "<40", "*", "*", *["*"] * hidden],
        "zip": ["52***"] * 4 + ["*****"] * hidden,
        "pay": ["1", "7", "1", "7", *[secret] * hidden],
    }
    found = veilmine.check_anonymity(table, sensitive="pay", k=2, l=2)
    assert (found.class_sizes, found.rows, found.suppressed_rows) == ({2: 2}, 4, hidden)
    assert found.sensitive[0].nearly_revealed_rows == 0
    assert found.t == pytest.approx(0 if secret == "*" else (2 + hidden) / (4 + hidden) - 0.5)


def test_a_table_of_nothing_but_suppressed_rows_is_one_class():
    assert veilmine.check_anonymity({"age": ["*"] * 3}).class_sizes == {3: 1}


@pytest.mark.parametrize(
    ("met", "missed", "figure"),
    [
        ({"k": 3}, {"k": 4}, "k = 3"),
        ({"l": 2}, {"l": 3}, "l = 2 in s"),
        ({"t": "1/6"}, {"t": 0.166}, "t = 0.167 in s"),
        ({"l": 1.88, "diversity": "entropy"}, {"l": 1.9, "diversity": "entropy"}, "l = 1.889"),
        ({"l": 2, "diversity": "recursive"}, {"l": 2, "diversity": "recursive", "c": 2}, "c = 2"),
        ({"dlink": 1}, {"dlink": 2}, "a dLink probability of 0.675"),
    ],
)
def test_a_level_that_is_given_must_be_met(met, missed, figure):
    table = {"q": list("aaabbb"), "s": list("xxyxyy")}
    assert veilmine.check_anonymity(table, sensitive="s", **met).k == 3
    with pytest.raises(veilmine.AnonymityError, match=f"it has .*{figure}"):
        veilmine.check_anonymity(table, sensitive="s", **missed)
