"""Choosing among candidates."""

import pytest

import veilmine
from tests.support.service_logs import FIVE_SERVICES, visits, written
from veilmine import InputError, LimitError
from veilmine.conversations import limits


def test_too_many_services_for_all_pairs_can_still_be_selected_from(monkeypatch):
    monkeypatch.setattr(limits, "MAX_PAIRED_SERVICES", 4)
    with pytest.raises(LimitError, match="5 services"):
        veilmine.measure_anonymity(FIVE_SERVICES)
    assert veilmine.select_service(FIVE_SERVICES, "4", "5, 3").chosen.service == "3"


def test_a_bound_is_inclusive_and_k_can_be_required():
    graph = [("s", "a", 0.18), ("x", "a", 0.82), ("s", "b", 0.5), ("x", "b", 0.5), ("y", "b", 0.5)]

    def chosen(**options):
        return getattr(veilmine.select_service(graph, "S", "b,A", **options).chosen, "service", "")

    assert chosen(max_probability="18%") == "a"
    assert chosen(max_probability=0.1799) == ""
    assert chosen(min_k=3) == "b"


def test_a_candidate_that_gives_the_source_away_is_never_chosen():
    graph = [("s", "mid", 1), ("mid", "a", 1), ("s", "b", 0.7), ("x", "b", 0.3)]
    selection = veilmine.select_service(graph, "s", "a,b")
    assert [(each.service, each.probabilistic_k, each.faults) for each in selection.candidates] == [
        ("b", 0.7, ()),
        ("a", 0.5, ("a call to it gives the source away",)),
    ]
    assert veilmine.select_service(graph, "s", "a,b", certainty="70%").chosen is None


def test_the_logs_decide_a_selection_as_they_do_the_table(embedded, tmp_path):
    routes = ["s a"] * 6 + ["s x a"] * 6 + ["s b"] * 9 + ["x b"] * 2
    log = written(tmp_path / "access.log", visits(*routes))
    graph = [("/s", "/a", 0.3), ("/x", "/a", 0.7), ("/s", "/b", 0.6), ("/x", "/b", 0.4)]
    assert veilmine.select_service(graph, "/s", "/a,/b").chosen.service == "/a"
    assert veilmine.select_service(graph, "/s", "/a,/b", logs=log).chosen.service == "/b"
    mined = veilmine.mine_conversations(log, provider=embedded)
    assert veilmine.select_service(mined, "/s", "/a,/b").chosen.service == "/b"


def test_a_candidate_that_the_source_never_reaches_is_never_chosen():
    graph = [("s", "a", 0.5), ("y", "a", 0.5), ("x", "b", 0.25)]
    assert veilmine.select_service(graph, "s", "b,x").chosen is None
    selection = veilmine.select_service(graph, "s", "b,a")
    assert selection.chosen.service == "a"
    assert selection.candidates[1].faults == ("the source never reaches it",)
    assert selection.notes[0].endswith("called it every time, it would score 0.8.")


@pytest.mark.parametrize(
    ("source", "candidates", "options", "phrase"),
    [
        ("1", "4,6", {}, 'no service "6"'),
        ("1", "1,4", {}, "is the source"),
        ("1", " ", {}, "no candidates"),
        ("1", "4", {"max_probability": "18"}, "over 100%"),
    ],
)
def test_a_selection_that_makes_no_sense_is_refused(source, candidates, options, phrase):
    with pytest.raises(InputError, match=phrase):
        veilmine.select_service(FIVE_SERVICES, source, candidates, **options)
