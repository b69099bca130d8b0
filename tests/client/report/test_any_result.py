"""`save_report` writes the page on whichever result it is given."""

import pytest

import veilmine
from tests.support import oracle


def mined(_):
    return veilmine.mine(oracle.PAPER_BASKETS, min_count=2)


def anonymised(folder):
    rows = (f"{20 + row},{'fm'[row % 2]}\n" for row in range(40))
    (folder / "people.csv").write_text("Age,Sex\n" + "".join(rows))
    return veilmine.anonymize(folder / "people.csv", quasi=["Age", "Sex"], k=5)


def graph(folder):
    (folder / "graph.csv").write_text("source,destination,probability\nlogin,basket,1\n")
    return veilmine.read_graph(folder / "graph.csv")


def pairs(folder):
    return veilmine.measure_anonymity(graph(folder))


@pytest.mark.parametrize(
    ("make", "words"),
    [(mined, "Rice"), (anonymised, "from people.csv"), (graph, "login"), (pairs, "login")],
)
def test_each_result_has_its_page(tmp_path, make, words):
    veilmine.save_report(make(tmp_path), tmp_path / "page.html")
    assert words in (tmp_path / "page.html").read_text("utf-8")


def test_a_result_without_a_page_is_refused(tmp_path):
    with pytest.raises(veilmine.InputError, match="no page for a result of the type list"):
        veilmine.save_report([], tmp_path / "page.html")
    assert not list(tmp_path.iterdir())
