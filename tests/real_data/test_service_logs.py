"""Public logs and traces. Run with --real-data=DIR."""

import csv
import itertools
from collections import defaultdict
from pathlib import Path

import pytest

import veilmine


@pytest.fixture
def mine(pytestconfig, provider):
    logs = Path(pytestconfig.getoption("--real-data")) / "data" / "logs"

    def mine(name, service=None, **options):
        source = veilmine.ServiceLogs(logs / name, service)
        return veilmine.mine_conversations(
            source, provider=provider.invite, privacy="symbols", **options
        )

    return mine


def test_the_boutique_has_exactly_the_calls_of_its_parent_spans(mine):
    graph = mine("online_boutique_spans.csv", min_count=1, min_confidence=0)
    rows = list(csv.DictReader(graph.inputs[0].read_text().splitlines()))
    service = {(row["TraceID"], row["SpanID"]): row["PodName"].rsplit("-", 2)[0] for row in rows}
    with_service, with_call = defaultdict(set), defaultdict(set)
    for row in rows:
        trace = row["TraceID"]
        own = service[trace, row["SpanID"]]
        with_service[own].add(trace)
        if (parent := service.get((trace, row["ParentID"]), own)) != own:
            with_call[parent, own].add(trace)
    assert {(e.source, e.destination): (e.count, e.probability) for e in graph} == {
        call: (len(traces), len(traces) / len(with_service[call[0]]))
        for call, traces in with_call.items()
    }
    assert veilmine.measure_anonymity(graph).giveaways()[0].source == "checkoutservice"


def test_the_boutiques_observed_shares_go_by_each_services_first_span(mine):
    graph = mine("online_boutique_spans.csv")
    first = defaultdict(dict)
    rows = csv.DictReader(graph.inputs[0].read_text().splitlines())
    for row in sorted(rows, key=lambda row: int(row["StartTimeUnixNano"])):
        first[row["TraceID"]].setdefault(row["PodName"].rsplit("-", 2)[0])
    orders = [list(services) for services in first.values()]
    complete = [(a, b, 0.5) for a, b in itertools.permutations(graph.services, 2)]
    table = veilmine.measure_anonymity(complete, logs=graph.inputs[0])
    for pair in table:
        earlier = [o[: o.index(pair.destination)] for o in orders if pair.destination in o]
        assert pair.observed_share == sum(pair.source in each for each in earlier) / len(earlier)
    assert table.pair("cartservice", "currencyservice").observed_share == 18 / 417


def test_nasa_needs_no_option(mine):
    graph = mine("nasa_access.log")
    assert {
        "/history/history.html -> /history/apollo/apollo.html",
        "/history/apollo/apollo.html -> /history/apollo/apollo-13/apollo-13.html",
        "/shuttle/missions/missions.html -> /shuttle/missions/sts-71/mission-sts-71.html",
    } <= set(map(str, list(graph)[:10]))
    assert "/ -> /shuttle/countdown/" in map(str, graph)
    assert not any(name.endswith(".gif") or ".example" in name for name in graph.services)


@pytest.mark.parametrize(
    ("name", "edge"),
    [
        ("jaeger_ui_rideshare.json", "load-generator -> ride-sharing-app"),
        ("zipkin_smartthings.json", "datamgmt -> bouncer"),
        ("zipkin_yelp.json", "yelp-main -> mobile_api"),
    ],
)
def test_sample_traces(mine, name, edge):
    assert edge in map(str, mine(name))


@pytest.mark.parametrize("name", ["jaeger_api_fixture.json", "otlp_fixture.json"])
def test_a_trace_within_one_service_has_edges_between_its_operations(mine, name):
    assert not len(mine(name))
    assert len(mine(name, "operation"))
