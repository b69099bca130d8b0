import pytest

import veilmine
from tests.support.service_logs import FIVE_SERVICES, written
from veilmine import InputError

SHOP = """<?xml version="1.0" encoding="{encoding}"?>
<w:Conversation xmlns:w="urn:wscl" name="Shop" initialInteraction="Start" finalInteraction="End">
  <w:ConversationInteractions>
    <w:Interaction interactionType="Empty" id="Start"/>
    <w:Interaction interactionType="ReceiveSend" id="Login"/>
    <w:Interaction interactionType="ReceiveSend" id="Café"/>
    <w:Interaction interactionType="ReceiveSend" id="Pay"/>
    <w:Interaction interactionType="Empty" id="End"/>
  </w:ConversationInteractions>
  <w:ConversationTransitions>{transitions}</w:ConversationTransitions>
</w:Conversation>
"""
STEPS = "Start>Login Login>Login Login>Café Café>Login Café>Pay Café>Pay Pay>End"


def wscl(steps=STEPS, encoding="UTF-8"):
    transitions = (
        f'\n<w:Transition><w:SourceInteraction href="#{a}"/><w:DestinationInteraction href="{b}"/>'
        "</w:Transition>"
        for a, b in (step.split(">") for step in steps.split())
    )
    return SHOP.format(encoding=encoding, transitions="".join(transitions))


def triples(source):
    return [(e.source, e.destination, e.probability) for e in veilmine.read_graph(source)]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx", ".parquet"])
@pytest.mark.parametrize("edges", [FIVE_SERVICES, [("=1+1", 'a, "b"', 1e-7), ("<a>", "007", 1)]])
def test_a_saved_graph_reads_back(tmp_path, suffix, edges):
    veilmine.read_graph(edges).save(tmp_path / f"graph{suffix}")
    assert triples(tmp_path / f"graph{suffix}") == edges


@pytest.mark.parametrize(
    "text",
    [
        "Our calls\n\nFrom;To;Probability\nquote;order;0,5\n\n Order ; pay;1,0\norder;pay;1\n",
        "quote,order,50%\norder,pay,1\n",
        "<quote>,x,0\nquote,order,.5\norder,pay,1\npay,pay,0.2\n",
        "probability\tdestination\tsource\tnote\n1/2\torder\tquote\thm\n100%\tpay\torder\t\n",
    ],
)
def test_a_typed_graph(tmp_path, text):
    right = [("quote", "order", 0.5), ("order", "pay", 1)]
    assert triples(written(tmp_path / "graph.csv", text)) == right


def test_without_probabilities_the_ways_out_are_equal(tmp_path):
    path = written(tmp_path / "graph.csv", "source,destination\na,b\na,c\nb,c\n")
    assert triples(path) == [("a", "b", 0.5), ("a", "c", 0.5), ("b", "c", 1)]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx", ".parquet"])
def test_an_empty_graph_is_no_error(tmp_path, suffix):
    veilmine.read_graph([]).save(tmp_path / f"graph{suffix}")
    table = veilmine.measure_anonymity(tmp_path / f"graph{suffix}")
    table.save(tmp_path / "pairs.csv", dot=tmp_path / "g.dot", report=tmp_path / "g.html")
    assert (tmp_path / "pairs.csv").read_text().count("\n") == 1


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("source,destination,probability\na,b,54\n", "Line 2 .* over 100%"),
        ("source,destination,probability\na,b,nan\n", "Line 2 .* not a share"),
        ("source,destination,probability\na,b,-0.1\n", "Line 2 .* not a share"),
        ("source,destination,probability\na,b,\n", "Line 2 .* lacks"),
        ("source,destination,probability\na,b,0.1\nA,b,0.2\n", "Line 3 .* second probability"),
        ("source,destination,likelihood\na,b,0.1\n", "is not a graph"),
        ("time,client,service\n1,a,b\n", "is not a graph"),
        (wscl("Login>Pai"), 'Line 11 .* "Pai", which is no Interaction. Did you mean "Pay"'),
        (wscl("Login>"), "Line 11 .* ends a Transition"),
        (wscl()[:-9], "not valid XML"),
        (wscl(encoding="nonsense"), "not valid XML"),
        ("<html><body/></html>", "no WSCL Transition"),
    ],
)
def test_a_faulty_graph_names_the_cause(tmp_path, text, phrase):
    with pytest.raises(InputError, match=phrase):
        veilmine.read_graph(written(tmp_path / "graph", text))


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16", "ISO-8859-1"])
def test_wscl_has_no_calls_for_its_start_and_end(tmp_path, encoding):
    (path := tmp_path / "shop.xml").write_text(wscl(encoding=encoding), encoding)
    assert triples(path) == [("Login", "Café", 1), ("Café", "Login", 0.5), ("Café", "Pay", 0.5)]
    table = veilmine.measure_anonymity(path)
    unavoidable = [(pair.source, pair.destination) for pair in table if pair.is_unavoidable]
    assert unavoidable == [("Café", "Pay"), ("Login", "Café"), ("Login", "Pay")]


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16"])
@pytest.mark.parametrize("entity", ['"Pay"', 'SYSTEM "secret.txt"'])
def test_a_dtd_is_refused_before_any_entity_is_used(tmp_path, entity, encoding):
    written(tmp_path / "secret.txt", "Pay")
    text = wscl("Login>&e;", encoding).replace("?>", f"?><!DOCTYPE c [<!ENTITY e {entity}>]>")
    (tmp_path / "shop.xml").write_text(text, encoding)
    with pytest.raises(InputError, match="has a DOCTYPE"):
        veilmine.read_graph(tmp_path / "shop.xml")


@pytest.mark.parametrize("count", ["1200", "1200.0", "1,200", "1.200", "1 200", "1.20E+03"])
def test_a_graphs_counts(tmp_path, count):
    rows = f"source;destination;probability;count\na;b;0.5;{count}\n"
    assert veilmine.read_graph(written(tmp_path / "graph.csv", rows)).edge(0).count == 1200
