"""Parents, links and peers in traces."""

import json
import random

import pytest

import veilmine
from tests.support.service_logs import written
from veilmine import LimitError, ServiceLogs
from veilmine.conversations import limits


def span(name, service, parent="", links=(), kind="", **tags):
    """`name` is a letter for the trace, and then the span's own id. So is each link."""
    tags = {key.replace("_", "."): value for key, value in tags.items()}
    return name[0], name[1:], service, parent, [(to[0], to[1:]) for to in links], kind, tags


def jaeger(trace, own, service, parent, links, kind, tags):
    follows = [("CHILD_OF", trace, parent)] * bool(parent) + [("FOLLOWS_FROM", *to) for to in links]
    found = {
        "traceID": trace,
        "spanID": own,
        "references": [{"refType": how, "traceID": t, "spanID": s} for how, t, s in follows],
        "process": {"serviceName": service},
        "tags": [{"key": k, "value": v} for k, v in {**tags, "span.kind": kind}.items()],
    }
    return {"spans": [found]}


def otlp(trace, own, service, parent, links, kind, tags):
    def attributes(pairs):
        return [{"key": key, "value": {"stringValue": value}} for key, value in pairs.items()]

    found = {
        "traceId": trace,
        "spanId": own,
        "parentSpanId": parent,
        "kind": f"SPAN_KIND_{kind.upper() or 'UNSPECIFIED'}",
        "links": [{"traceId": t, "spanId": s} for t, s in links],
        "attributes": attributes(tags),
    }
    resource = {"attributes": attributes({"service.name": service})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [found]}]}]}


def zipkin(trace, own, service, parent, _links, kind, tags):
    ids = {"traceId": trace, "id": own, "parentId": parent}
    return {**ids, "kind": kind.upper(), "localEndpoint": {"serviceName": service}, "tags": tags}


@pytest.fixture
def mined(embedded, tmp_path):
    def mined(form, spans, **options):
        log = written(tmp_path / "traces.json", json.dumps([form(*each) for each in spans]))
        return veilmine.mine_conversations(ServiceLogs(log, **options), provider=embedded)

    return mined


def probabilities(graph):
    return {f"{edge.source} {edge.destination}": edge.probability for edge in graph}


@pytest.mark.parametrize("form", [jaeger, otlp])
def test_every_parent_of_a_span_leads_to_it(mined, form):
    spans = [span("a1", "web"), span("a2", "tax", "1"), span("a3", "fee", "1")]
    graph = mined(form, [*spans, span("a4", "sum", "2", ["a3", "a9"])])
    assert probabilities(graph) == {"web tax": 1, "web fee": 1, "tax sum": 1, "fee sum": 1}
    assert "The other end of 1 link is not in the logs." in graph.notes


@pytest.mark.parametrize("form", [jaeger, otlp])
def test_a_batch_continues_each_trace_that_it_links_to(mined, form):
    spans = [span(f"{trace}1", "web", kind="producer", messaging_system="kafka") for trace in "ab"]
    spans += [span("c1", "web"), span("d1", "till"), span("e1", "batch")]
    spans += [span("e2", "batch", "1", ["a1", "b1"]), span("e3", "books", "2")]
    spans += [span("e4", "batch", "1", ["d1"]), span("f1", "mail", links=["e3"])]
    graph = mined(form, spans)
    assert probabilities(graph) == {
        "web batch": 2 / 3,
        "till batch": 1,
        "batch books": 2 / 3,
        "books mail": 1,
    }
    assert veilmine.measure_anonymity(graph).pair("web", "mail").observed_share == 1


def test_traces_of_one_service_that_link_to_each_other_stay_apart(mined):
    spans = [span("a1", "web"), span("a2", "tax", "1"), span("b1", "web", links=["a1"])]
    assert probabilities(mined(otlp, spans)) == {"web tax": 0.5}


@pytest.mark.parametrize("seed", range(25))
def test_no_tangle_of_links_loses_or_invents_an_edge(mined, seed):
    chance = random.Random(seed)
    services = {f"{trace}{own}": chance.choice("pqrstu") for trace in "abcde" for own in "123"}
    spans, right = [], set()
    for name, service in services.items():
        parent = chance.choice(["", *map(str, range(1, int(name[1])))])
        links = chance.sample(sorted(services), chance.choice([0, 0, 0, 1, 2]))
        spans.append(span(name, service, parent, links))
        above = [*links, *[name[0] + parent] * bool(parent)]
        right |= {f"{services[each]} {service}" for each in above if services[each] != service}
    assert probabilities(mined(otlp, spans)).keys() == right


def test_links_that_repeat_too_much_are_refused(mined, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINKED_STEPS", 0)
    spans = [span(f"a{n}", "web") for n in range(1, 100)]
    spans += [span(f"b{n}", f"s{n}", str(n - 1), [f"a{n}"]) for n in range(1, 100)]
    with pytest.raises(LimitError, match="links between traces"):
        mined(otlp, spans)


@pytest.mark.parametrize("form", [jaeger, otlp, zipkin])
@pytest.mark.parametrize(
    ("tags", "peer"),
    [
        ({"service_peer_name": "vault", "peer_service": "old", "server_address": "h"}, "vault"),
        ({"peer_service": "vault"}, "vault"),
        ({"db_system_name": "postgresql", "server_address": "pg.test"}, "postgresql pg.test"),
        ({"db_system": "redis", "net_peer_name": "10.0.0.5"}, "redis"),
        ({"messaging_system": "kafka"}, "kafka"),
        ({"server_address": "api.bank.test"}, "api.bank.test"),
        ({"url_full": "https://odile:pw@api.bank.test:8443/odile"}, "api.bank.test"),
        ({"server_address": "odile.home.test"}, "{id}"),
        ({"server_address": "tax.shop.svc.cluster.local"}, "tax"),
        ({"server_address": "10.0.0.8"}, "mine"),
    ],
)
def test_a_peer_that_left_no_span_is_a_service(mined, form, tags, peer):
    spans = [span("a1", "web", kind="client", **tags), span("b1", "tax")]
    graph = mined(form, spans, addresses={"10.0.0.8": "mine"})
    assert probabilities(graph) == {f"web {peer}": 1}


def test_peers_known_only_by_address_are_numbered_or_counted(mined):
    spans = [
        span(f"a{n}", "web", kind="client", db_system_name=system, server_address=f"10.0.0.{n}")
        for n, system in enumerate(("mysql", "mysql", ""), 1)
    ]
    graph = mined(otlp, spans)
    assert probabilities(graph) == {"web mysql 1": 1, "web mysql 2": 1}
    assert "Left out 1 unnamed peer." in graph.notes


def test_a_host_is_no_second_service_beside_the_span_that_answered(mined):
    host = {"server_address": "api.tax.test"}
    spans = [
        span("a1", "web", kind="server", server_address="www.shop.test", peer_service="gateway"),
        span("a2", "web", "1", kind="client", **host),
        span("a3", "web", "2", kind="client", **host),
        span("a4", "tax", "3", kind="server", **host),
        span("b1", "tax", kind="server", peer_service="odile"),
    ]
    assert probabilities(mined(otlp, spans)) == {"gateway web": 1, "web tax": 1}


def test_a_table_of_spans_may_name_peers(edges_of, tmp_path):
    rows = [
        "trace_id,span_id,parent_id,service,service.peer.name,db.system.name,server.address\n",
        "t,1,,web,,,www.shop.test\nt,2,1,web,vault,,h\nt,3,1,web,,mysql,db.test\n",
    ]
    edges = edges_of(written(tmp_path / "spans.csv", rows))
    assert edges == {("web", "vault"): 1, ("web", "mysql db.test"): 1}


# Each span's id, its parent's and its service.
SPANS = [("a1", "", "web"), ("b2", "a1", "web"), ("c3", "b2", "cart"), ("d4", "a1", "pay")]
CALLS = {("web", "cart"): 1, ("web", "pay"): 1}


def plain_zipkin(own, parent, service):
    return {
        "traceId": "f",
        "id": own,
        "parentId": parent,
        "localEndpoint": {"serviceName": service},
    }


def plain_jaeger(own, parent, service):
    references = [{"refType": "CHILD_OF", "spanID": parent}] * bool(parent)
    return {"traceID": "f", "spanID": own, "references": references, "processID": service[0]}


def plain_otlp(own, parent, service):
    name = {"key": "service.name", "value": {"stringValue": service}}
    span = {"traceId": "0F", "spanId": own.upper(), "parentSpanId": parent}
    return {"resource": {"attributes": [name]}, "scopeSpans": [{"spans": [span]}]}


TRACE = {
    "spans": [plain_jaeger(*span) for span in SPANS],
    "processes": {name[0]: {"serviceName": name} for _, _, name in SPANS},
}
TRACE_FILES = {
    "zipkin": json.dumps([[plain_zipkin(*span) for span in reversed(SPANS)]], indent=1),
    "jaeger list": json.dumps({"data": [TRACE]}),
    "jaeger object": json.dumps({"data": TRACE}, indent=1),
    "otlp": json.dumps({"resourceSpans": [plain_otlp(*span) for span in SPANS]}, indent=1),
    "otlp lines": "\n".join(json.dumps({"resourceSpans": [plain_otlp(*span)]}) for span in SPANS),
    "csv": "TraceID,SpanID,ParentID,PodName\n"
    + "".join(f"f,{own},{up or 'root'},{name}-579b9bff58-t2dbm\n" for own, up, name in SPANS),
}


@pytest.mark.parametrize("kind", TRACE_FILES)
def test_parents_give_the_direction_and_siblings_no_edge(edges_of, tmp_path, kind):
    assert edges_of(written(tmp_path / "traces", TRACE_FILES[kind])) == CALLS


def test_zipkin_halves_that_share_an_id(edges_of, tmp_path):
    spans = [
        plain_zipkin("a", "", "web"),
        {**plain_zipkin("b", "a", "cart"), "shared": True},
        {**plain_zipkin("b", "a", "web"), "kind": "CLIENT"},
        {
            **plain_zipkin("c", "b", "cart"),
            "kind": "CLIENT",
            "remoteEndpoint": {"serviceName": "db"},
        },
        {"traceId": "f", "id": "nameless"},
    ]
    path = written(tmp_path / "zipkin.json", json.dumps(spans))
    assert edges_of(path) == {("web", "cart"): 1, ("cart", "db"): 1}
    assert ServiceLogs(path).read().malformed == 1


def test_a_loop_of_parents_ends(edges_of, tmp_path):
    path = written(tmp_path / "s.csv", "trace,span,parent,service\nt,1,2,a\nt,2,1,b\n")
    assert edges_of(path) == {("a", "b"): 1, ("b", "a"): 1}


def test_an_address_within_a_caller_a_query_or_a_peer_is_not_written(edges_of, tmp_path):
    rows = "time,caller,service\n1,ip-192-0-2-7,a\n2,ip-192-0-2-7,b?from=192.0.2.8\n"
    assert edges_of(written(tmp_path / "calls.csv", rows)) == {("a", "b"): 1}
    hook = {"kind": "CLIENT", "remoteEndpoint": {"serviceName": "http://192.0.2.7/hook"}}
    spans = json.dumps([{**plain_zipkin("a", "", "web"), **hook}])
    assert ServiceLogs(written(tmp_path / "zipkin.json", spans)).read().services == ("web",)
