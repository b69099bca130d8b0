import random
import re
import shlex

import pandas as pd
import pytest

import veilmine
from tests.support import anonymity_oracle as oracle
from veilmine import AnonymityError, InputError
from veilmine.cli.main import build_parser
from veilmine.io.table_writer import write_table
from veilmine.parameters import in_flags

pytestmark = pytest.mark.xdist_group("tables")

ROLES = {"quasi": "age,town", "sensitive": "illness"}
# The last person, who is like nobody else, came twelve times.
WHO = [*range(45), *[45] * 12]


def visits(**columns):
    return {
        **columns,
        "age": [20 + who if who < 45 else 90 + row % 2 for row, who in enumerate(WHO)],
        "town": [["Ayr", "Bath", "Rye"][who % 3] if who < 45 else "Ely" for who in WHO],
        "illness": [["flu", "gout", "pox", "mumps"][row % 4] for row in range(len(WHO))],
        "row": range(len(WHO)),
    }


def ids(form):
    return [form.format(1000 + who) for who in WHO]


def fewest_people(written):
    classes = oracle.classes(written, ["age", "town"], "row")
    return min(len({WHO[int(row)] for row in rows}) for rows in classes)


@pytest.mark.parametrize(
    ("title", "form"),
    [
        ("patient_id", "P{}"),
        ("CustomerID", "{}"),
        ("Member No.", "00{}"),
        ("Employee #", "{}"),
        ("MRN", "{}"),
        ("E-mail", "a{}@example.org"),
        ("Kundennummer", "{}"),
        ("patient", "p-{}"),
    ],
)
def test_a_column_that_plainly_names_people_is_counted(title, form):
    table = visits(**{title: ids(form), "visit_id": range(len(WHO))})
    release = veilmine.anonymize(pd.DataFrame(table), **ROLES, keep="row")
    written = release.columns()
    assert fewest_people(written) == release.anonymity.k >= 10
    assert (release.anonymity.people, release.anonymity.rows) == (46, 57)
    assert "Ely" not in "".join(written["town"])
    assert release.notes == (
        f"By {title}, the 57 rows are of 46 people.".replace("Employee #", '"Employee #"'),
    )


@pytest.mark.parametrize(
    "columns",
    [
        {"id": ids("{}")},
        {"Case ref": ids("{}")},
        {"Akte": ids("{}")},
        {"x": ids("{:x}-9f")},
        {
            "Name": [
                f"Ann {'abcdefghijklmnopqrstuvwxyz'[who % 25] * (1 + who // 45)}" for who in WHO
            ]
        },
        {"first name": [["Al", "Bo"][who % 2] for who in WHO], "surname": ids("Lee{}")},
        {"patient_id": ids("{}"), "user_id": [*(who // 2 for who in WHO[:-1]), 99]},
        {"patient_id": range(len(WHO)), "email": ids("{}@example.org")},
    ],
    ids=",".join,
)
def test_a_doubt_is_asked_with_flags_that_work(tmp_path, monkeypatch, capsys, columns):
    monkeypatch.chdir(tmp_path)
    write_table("visits.csv", visits(**columns))

    def run(flags):
        line = f"anonymize visits.csv --quasi age,town --keep row -o out.csv {flags}"
        options = build_parser().parse_args(shlex.split(line))
        options.run(options)
        return fewest_people(pd.read_csv("out.csv"))

    with pytest.raises(InputError, match="may be one person's") as doubt:
        run("")
    first, *_, each_row = re.findall(r'--person (?:"[^"]+"|\S+)', in_flags(str(doubt.value)))
    assert run(first) >= 10
    assert run(each_row) == 1


def test_columns_that_name_other_things_raise_no_doubt():
    chance, table = random.Random(0), oracle.people(0, 300)
    del table["id"]
    table |= {
        "store_id": [f"S-{town}" for town in table["town"]],
        "doctor_id": [f"D{chance.randrange(40)}" for _ in range(300)],
        "name": [f"Ann {chance.choice('ABCDEFGHIJKLMNOPQRSTUVWXYZ')}" for _ in range(300)],
        "email": chance.choices(["yes", "no"], k=300),
        "student": chance.choices([0, 1], k=300),
        "band": [(age or 0) // 5 for age in table["age"]],
    }
    for quasi in ("age", "town", "age,town", "age,town,zip,job"):
        assert veilmine.check_anonymity(table, quasi=quasi).people == 300


def test_staff_who_serve_many_customers_are_not_the_people():
    staff = [row % 7 for row in range(len(WHO))]
    table = visits(employee_id=staff, customer_id=ids("{}"))
    assert veilmine.check_anonymity(table, **ROLES).people == 46
    table = visits(employee_id=staff, customer_id=range(len(WHO)))
    assert veilmine.check_anonymity(table, **ROLES).people == 57


@pytest.mark.parametrize("spellings", [["ab7", "AB7 "], ["007", "7", "7.0"], ["", "n/a"]])
def test_one_persons_id_may_be_spelled_in_several_ways_or_be_missing(spellings):
    table = visits(patient_id=[*range(100, 144), 143, *(spellings * 6)[:12]])
    assert fewest_people(veilmine.anonymize(table, **ROLES, keep="row").columns()) >= 10


def test_a_frames_index_may_name_the_people():
    frame = pd.DataFrame(visits(patient_id=ids("P{}"))).set_index("patient_id")
    assert fewest_people(veilmine.anonymize(frame, **ROLES, keep="row").columns()) >= 10
    assert veilmine.check_anonymity(frame[["town"]]).class_sizes == {1: 1, 15: 3}


def test_buckets_count_people_too():
    table = visits(patient_id=ids("P{}"))
    written = veilmine.anonymize(table, **ROLES, keep="patient_id", form="bucketized").columns()
    assert min(len(set(some)) for some in oracle.classes(written, ["bucket"], "patient_id")) >= 10


def test_a_check_counts_people():
    table = {"user id": [1, 1, 1, 2, 3, 4], "age": ["<40"] * 3 + [">40"] * 3}
    found = veilmine.check_anonymity(table, quasi="age")
    assert (found.class_sizes, found.highest_risk, found.own_share) == ({1: 1, 3: 1}, 1, 1)
    assert veilmine.check_anonymity(table, quasi="age", person="none", k=3).people == 6
    with pytest.raises(AnonymityError, match=r"has 6 rows of 4 people\. .* `k=4`"):
        veilmine.anonymize(table, quasi="age", k=5)


def test_an_id_that_was_generalised_or_suppressed_names_nobody():
    table = {"user_id": ["[1, 3]"] * 3 + ["[4, 6]"] * 3, "ssn": ["*"] * 6}
    assert veilmine.check_anonymity(table).k == 3


@pytest.mark.parametrize(
    "request_",
    [{}, {"l": 3}, {"t": 0.2}, {"l": 3.6, "diversity": "entropy", "max_suppressed": "60%"}],
)
def test_a_persons_rows_share_a_class_that_meets_the_request(request_):
    table, chance = oracle.people(4, 240), random.Random(4)
    table["id"] = [chance.randrange(90) for _ in range(240)]
    roles = {"quasi": "age,town,zip", "sensitive": "illness", "keep": "id", "person": "id"}
    written = veilmine.anonymize(table, **roles, k=5, **request_).columns()
    quasi = ["age", "town", "zip"]
    classes = list(map(set, oracle.classes(written, quasi, "id")))
    assert len(classes) > 1
    assert min(map(len, classes)) >= 5
    assert sum(map(len, classes)) == len(set(written["id"]))
    levels = {name: level for name, level in request_.items() if name != "max_suppressed"}
    for some in oracle.classes(written, quasi, "illness"):
        assert oracle.meets(some, written["illness"], **levels)

    backwards = {title: cells[::-1] for title, cells in table.items()}
    again = veilmine.anonymize(backwards, **roles, k=5, **request_).columns()
    assert sorted(oracle.rows_of(again)) == sorted(oracle.rows_of(written))
