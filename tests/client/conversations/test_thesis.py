"""The worked examples of Binzagr's thesis, with its misprints corrected."""

import pytest

import veilmine
from tests.support.service_logs import FIVE_SERVICES, visits, written


def test_tables_2_1_and_2_2_give_15_itemsets_at_a_count_of_3(embedded, tmp_path):
    interactions = ["EADB", "DACEB", "CABE", "BAD", "D", "DB", "ADE", "BC"]
    options = {"min_support": "30%", "algorithm": "fpgrowth", "provider": embedded}
    result = veilmine.mine(map(list, interactions), **options)
    assert (result.min_count, len(result.itemsets)) == (3, 15)
    singles = {each.items[0]: each.count for each in result.itemsets if len(each.items) == 1}
    assert singles == {"A": 5, "B": 6, "C": 3, "D": 6, "E": 4}

    log = written(tmp_path / "access.log", visits(*map(" ".join, interactions)))
    graph = veilmine.mine_conversations(log, **options)
    assert list(map(repr, graph)) == [
        "ServiceEdge(source='/A', destination='/D', probability=0.6, count=3)"
    ]


def test_table_2_3_into_service_5():
    edges = [(1, 3, 0.6), (4, 5, 0.3), (3, 5, 0.9), (5, 3, 0.3), (1, 2, 0.4)]
    table = veilmine.measure_anonymity(edges)
    pairs = [table.pair(source, "5") for source in "134"]
    assert [pair.path_probability for pair in pairs] == [0.54, 0.9, 0.3]
    assert [round(pair.probabilistic_k, 3) for pair in pairs] == [0.310, 0.517, 0.172]


def test_table_3_3_indirect_paths():
    table = veilmine.measure_anonymity(FIVE_SERVICES)
    right = {"15": 0.54, "23": 0.3, "24": 0.1, "25": 0.27, "43": 0.27}
    assert {ends: table.pair(*ends).path_probability for ends in right} == right


def test_table_3_2_k_and_its_shares():
    table = veilmine.measure_anonymity(FIVE_SERVICES)
    assert (table.k("4"), table.k("5")) == (2, 4)
    assert [round(table.pair(source, "4").probabilistic_k, 2) for source in "12"] == [0.67, 0.33]
    assert table.pair("5", "1") is None


def graph_with(source, k, shares):
    """Each candidate has k sources, among which `source` has the given share."""
    return [
        edge
        for name, share in shares.items()
        for edge in (
            (source, name, share),
            *((f"other {n}", name, (1 - share) / (k - 1)) for n in range(k - 1)),
        )
    ]


@pytest.mark.parametrize(
    ("k", "shares", "required", "right"),
    [
        pytest.param(2, {"A": 0.3, "B": 0.7}, 0.4, "A", id="3.4"),
        pytest.param(4, {"S6": 0.245, "S7": 0.15, "S8": 0.222}, 0.18, "S7", id="3.5"),
        pytest.param(10, {"S1": 0.108, "S3": 0.153, "S6": 0.105}, 0.15, "S6", id="3.6"),
        pytest.param(10, {"S12": 0.108, "S14": 0.153}, 0.15, "S12", id="3.7"),
        pytest.param(3, {"S7": 0.343, "S13": 0.323}, 0.15, None, id="3.8"),
    ],
)
def test_tables_of_selection(k, shares, required, right):
    graph = graph_with("mashup", k, shares)
    selection = veilmine.select_service(graph, "mashup", shares, max_probability=required)
    assert {each.service: each.probabilistic_k for each in selection.candidates} == shares
    assert {each.k for each in selection.candidates} == {k}
    assert (selection.chosen and selection.chosen.service) == right


@pytest.mark.parametrize("href", ["href", "herf"])
def test_wscl_definition_1(tmp_path, href):
    transitions = (
        f'<Transition><SourceInteraction {href}="Op{a}"/><DestinationInteraction {href}="Op{b}"/>'
        "</Transition>\n"
        for a, b in ("13", "23", "34", "54")
    )
    parts = ["<ConversationTransitions>", *transitions, "</ConversationTransitions>"]
    table = veilmine.measure_anonymity(written(tmp_path / "tasks.wscl", parts))
    assert (table.k("Op4"), table.k("Op3")) == (4, 2)
    assert table.pair("Op2", "Op4").probabilistic_k == 1 / 4


def test_a_mandatory_chain_is_given_away_though_it_scores_a_half(embedded, tmp_path):
    log = written(tmp_path / "access.log", visits(*["quote order pay"] * 6))
    veilmine.mine_conversations(log, provider=embedded).save(tmp_path / "graph.csv")
    for logs, observed in ((None, None), (log, 1)):
        table = veilmine.measure_anonymity(tmp_path / "graph.csv", logs=logs)
        for earlier in ("/quote", "/order"):
            pair = table.pair(earlier, "/pay")
            assert (pair.probabilistic_k, pair.observed_share) == (0.5, observed)
            assert pair.is_giveaway
