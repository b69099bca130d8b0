import ast
import re

import pytest

import veilmine
from tests.support import anonymity_oracle as oracle
from veilmine import AnonymityError, InputError, LimitError
from veilmine.anonymity import recoding, source
from veilmine.io import table_writer
from veilmine.io.table import read_table
from veilmine.io.table_writer import write_table

pytestmark = pytest.mark.xdist_group("tables")

SPLIT = {"age": list(range(40)), "illness": ["flu"] * 20 + ["gout"] * 20}
SKEWED = {"age": list(range(100)), "illness": (["flu"] * 7 + ["gout"] * 2 + ["pox"]) * 10}
ROLES = {"quasi": "age", "sensitive": "illness", "k": 4}


@pytest.mark.parametrize("form", [".csv", ".xlsx", ".parquet", ".jsonl"])
def test_only_the_named_columns_are_written_in_a_new_order(tmp_path, form):
    table, path = oracle.people(0, 60), tmp_path / f"out{form}"
    release = veilmine.anonymize(table, path, quasi="zip, age", sensitive="pay", keep="id")
    written = read_table(path)
    assert written.header == ("id", "age", "zip", "pay")
    assert table["id"] != written.column("id").cells() == release.columns()["id"]
    assert veilmine.check_anonymity(path, quasi="age,zip", sensitive="pay") == release.anonymity


def test_no_class_reveals_its_value_unless_l_is_1():
    assert veilmine.anonymize(SPLIT, **ROLES).anonymity.l == 2
    assert veilmine.anonymize(SPLIT, **ROLES, l=1).anonymity.sensitive[0].revealed_rows > 30


@pytest.mark.parametrize(("one", "other"), [("flu", "gout"), (100, 200)])
def test_by_default_a_blank_is_no_cover_for_a_value(tmp_path, one, other):
    table, path = {**SPLIT, "illness": [one, None] * 10 + [other, None] * 10}, tmp_path / "out.csv"
    release = veilmine.anonymize(table, path, **ROLES)
    classes = oracle.classes(release.columns(), ["age"], "illness")
    assert all({one, other} <= set(some) for some in classes)
    assert release.cautions[-1].startswith("Blanks in illness did not count")
    asked = veilmine.anonymize(table, **ROLES, l=2).anonymity
    assert (asked.l, asked.sensitive[0].l_without_missing) == (2, 1)


def test_a_blank_beside_a_single_value_is_the_other_answer():
    assert veilmine.anonymize({**SPLIT, "illness": ["x", ""] * 20}, **ROLES).anonymity.classes > 7


def test_a_column_of_rare_categories_is_pointed_out():
    table = {"born": [f"May {1950 + n}" for n in range(40)], "town": ["Ayr", "Rye"] * 20}
    (caution,) = veilmine.anonymize(table, quasi="born,town").cautions
    assert caution.startswith("born was read as categories")


def test_spellings_of_one_secret_are_not_diversity():
    with pytest.raises(AnonymityError, match=r"illness has 1 value\. It allows `l=1`"):
        veilmine.anonymize({**SPLIT, "illness": ["Flu", "flu "] * 20}, **ROLES)


def test_a_value_of_fewer_than_k_rows_is_never_named():
    table = {"name": ["Smith"] * 10 + ["Jones"] * 10 + [f"Rare {n}" for n in range(10)]}
    written = veilmine.anonymize(table, quasi="name", k=5).columns()
    assert set(written["name"]) == {"Smith", "Jones", "(rare)"}


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [('"[', '"[[', "k = 1"), ("gout", "flu", "l = 1 in illness"), ("\n", "\nx,y\n", "other rows")],
)
def test_a_file_that_was_written_wrongly_is_not_kept(tmp_path, monkeypatch, old, new, finding):
    honest, path = table_writer.write_draft, tmp_path / "out.csv"

    def faulty(draft, *rest):
        honest(draft, *rest)
        draft.write_text(draft.read_text().replace(old, new, -1 if old == "gout" else 1))

    path.write_text("earlier")
    monkeypatch.setattr(table_writer, "write_draft", faulty)
    with pytest.raises(AnonymityError, match=f"failed its check.*{finding}"):
        veilmine.anonymize(SPLIT, path, **ROLES, report=tmp_path / "page.html")
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "earlier")]


def test_a_faulty_search_is_caught_without_a_file_too(monkeypatch):
    monkeypatch.setattr(recoding, "find_classes", lambda axes, *_: axes[0].ranks // 2)
    with pytest.raises(AnonymityError, match="k = 2 and l = 1"):
        veilmine.anonymize(SPLIT, **ROLES)
    with pytest.raises(AnonymityError, match="l = 1 without blanks"):
        veilmine.anonymize({**SPLIT, "illness": ["flu", "", "gout", ""] * 10}, **ROLES)


@pytest.mark.parametrize(
    ("request_", "reason", "keywords"),
    [
        ({"k": 101}, "has 100 rows", ["k"]),
        ({"l": 4}, "has 3 values", ["l"]),
        ({"l": 2.9, "diversity": "entropy"}, "too common", ["l", "max_suppressed"]),
        ({"l": 3, "diversity": "recursive"}, "too common", ["c", "max_suppressed"]),
        ({"dlink": 5}, "has 3 values", ["dlink"]),
    ],
)
def test_what_a_refusal_offers_can_be_met(request_, reason, keywords):
    with pytest.raises(AnonymityError, match=reason) as refusal:
        veilmine.anonymize(SKEWED, **ROLES | request_)
    for keyword in keywords:
        offer = re.search(rf"`{keyword}=([^`]+)`", str(refusal.value))[1]
        changed = {keyword: ast.literal_eval(offer)}
        assert veilmine.anonymize(SKEWED, **ROLES | request_ | changed).rows >= 30


def test_rows_are_left_out_only_where_needed_and_within_the_limit():
    request = {"l": 2, "diversity": "recursive", "c": 2.25}
    release = veilmine.anonymize(SKEWED, **ROLES, **request)
    written = release.columns()
    assert 3 <= release.suppressed_rows == 70 - written["illness"].count("flu") <= 5
    classes = oracle.classes(written, ["age"], "illness")
    assert all(oracle.meets(some, written["illness"], 4, **request) for some in classes)
    assert release.cautions[0].startswith(f"Left out {release.suppressed_rows} rows")
    assert veilmine.anonymize(SKEWED, **ROLES, t=0, max_suppressed="50%").suppressed_rows == 0


def test_no_input_is_overwritten(tmp_path):
    table, tree = tmp_path / "people.csv", tmp_path / "ages.csv"
    write_table(table, SPLIT)
    tree.write_text("".join(f"{age};*\n" for age in range(40)))
    for target in (table, tree):
        with pytest.raises(InputError, match="would overwrite"):
            veilmine.anonymize(table, target, **ROLES, hierarchies={"age": tree})


def test_formulas_stay_text(tmp_path):
    table = {"=q": ["=1+1"] * 4, "s": ["@a", "-b"] * 2, "note": ["+c"] * 4}
    veilmine.anonymize(table, tmp_path / "out.csv", quasi="=q", sensitive="s", keep="note", k=2)
    lines = set((tmp_path / "out.csv").read_text().splitlines())
    assert lines == {"'=q,s,note", "'=1+1,'@a,'+c", "'=1+1,'-b,'+c"}


def test_a_kept_column_that_undoes_the_work_is_pointed_out():
    release = veilmine.anonymize(oracle.people(0, 30), quasi="age", keep="id")
    assert "singles out 30 of 30 rows" in release.cautions[-1]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"quasi": ()}, "as in `quasi="),
        ({"quasi": "aeg"}, 'Did you mean "age"'),
        ({"keep": "age"}, "both `quasi=` and `keep=`"),
        ({"k": 0}, "`k=` must be a whole number"),
        ({"t": 20}, "`t=` must be a number from 0 to 1"),
        ({"l": 2.5}, "whole number, unless"),
        ({"sensitive": (), "t": 0.2}, "Name it with `sensitive=`"),
        ({"c": 2}, "Add `diversity='recursive'`"),
        ({"noise": 1}, "Add `mask="),
        ({"mask": "illness"}, 'has "flu" in illness'),
        ({"slices": ["age"]}, "Add `form='sliced'`"),
        ({"sensitive": (), "form": "bucketized"}, "would hide nothing"),
        ({"hierarchies": {"illness": []}}, "not in `quasi=`"),
        ({"types": {"age": "years"}}, "is no type"),
    ],
)
def test_a_request_that_makes_no_sense_is_explained(request_, message):
    with pytest.raises(InputError, match=message):
        veilmine.anonymize(SPLIT, **ROLES | request_)


@pytest.mark.parametrize(("function", "keyword"), [("anonymize", "K"), ("check_anonymity", "keep")])
def test_an_unknown_keyword_is_not_ignored(function, keyword):
    with pytest.raises(TypeError, match=f"unexpected keyword argument '{keyword}'"):
        getattr(veilmine, function)(SPLIT, quasi="age", **{keyword: 20})


def test_limits(monkeypatch):
    wide = {f"column {number}": [1, 2] for number in range(65)}
    with pytest.raises(LimitError, match="limit is 64"):
        veilmine.anonymize(wide, quasi=list(wide))
    monkeypatch.setattr(source, "MAX_ROWS", 39)
    with pytest.raises(LimitError, match="too many rows: the limit is 39"):
        veilmine.check_anonymity(SPLIT)
