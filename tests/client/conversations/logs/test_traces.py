"""Links and peers in traces, IIS logs, event logs, and tables without a header."""

import json
import random
from collections import Counter

import pytest

import veilmine
from tests.support.service_logs import written
from veilmine import InputError, LimitError, ServiceLogs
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


def test_iis_logs_of_several_days_whose_fields_change(embedded, tmp_path):
    first = """\ufeff#Software: Microsoft Internet Information Services 10.0
#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query cs-username c-ip cs-host sc-status
2026-05-04 23:59:50 10.1.1.1 GET /quote.aspx who=odile - 192.0.2.1 www.shop.test 200
2026-05-04 23:59:51 10.1.1.1 GET /logo.png - - 192.0.2.1 www.shop.test 200
2026-05-04 23:59:52 10.1.1.1 GET /help.aspx - - 192.0.2.1 shop.test 500
2026-05-04 23:59:53 10.1.1.1 GET /cut
#Date: 2026-05-04 23:59:54
#Fields: c-ip time cs-uri-stem cs-host X-Forwarded-For
10.1.1.2 23:59:55 /users/odile shop.test:443 192.0.2.1,+10.1.1.3
"""
    second = "#Fields: date time c-ip cs-uri-stem\n2026-05-05 00:00:02 192.0.2.1 /pay.aspx\n"
    written(tmp_path / "W3SVC1/u_ex260504.log", first.replace("\n", "\r\n"))
    written(tmp_path / "W3SVC1/u_ex260505_x.log", second)
    graph = veilmine.mine_conversations(tmp_path, provider=embedded, min_count=1)
    assert probabilities(graph) == {"/quote.aspx /users/{id}": 1, "/users/{id} /pay.aspx": 1}
    assert graph.notes[1] == "Left out 1 failed call, 1 page asset."
    assert graph.notes[2].startswith("Skipped 1 malformed line: line 6 of")


def test_an_iis_log_without_clients_is_refused(tmp_path):
    with pytest.raises(InputError, match="lacks the field c-ip"):
        ServiceLogs(written(tmp_path / "a.log", "#Fields: date time cs-uri-stem\n")).read()


def test_an_event_log_is_read_by_pm4pys_titles_alone(edges_of, tmp_path):
    steps = ("Open claim", "Accept/Reject?", "Close claim")
    rows = [
        f"{step},odile,2026-05-0{day} 09:00:00+02:00,case {case},pending,portal\n"
        for case in range(2)
        for day, step in enumerate(steps, 1)
    ]
    header = "concept:name,org:resource,time:timestamp,case:concept:name,status,application\n"
    edges = edges_of(written(tmp_path / "claims.csv", [header, *rows]))
    assert edges == {steps[:2]: 2, steps[1:]: 2}


@pytest.mark.parametrize("header", ["", "wer;wann;was\n", "0;1;2\n"])
@pytest.mark.parametrize("time", ["2026-05-04 09:00:0{}", "177245280{}"])
@pytest.mark.parametrize("names", ["ab", ("start", "app")])
def test_numbered_columns_lose_no_row(embedded, tmp_path, header, time, names):
    rows = [f"{who};{time.format(at)};{names[at]}\n" for who in ("user", "pax") for at in (0, 1)]
    columns = {"client": "1", "time": "2", "service": "3"}
    logs = ServiceLogs(written(tmp_path / "calls.csv", [header, *rows]), columns=columns)
    log = logs.read()
    assert Counter(log.services[at] for at in log.calls.service) == dict.fromkeys(names, 2)
    assert not log.malformed


def test_spans_without_a_header_lose_no_row(edges_of, tmp_path):
    columns = {"trace": "1", "span": "2", "parent": "3", "service": "4"}
    logs = ServiceLogs(written(tmp_path / "s.csv", "t,a,,web\nt,b,a,tax\n"), columns=columns)
    assert edges_of(logs) == {("web", "tax"): 1}


def test_columns_that_can_mean_one_thing_need_no_numbers(edges_of, tmp_path):
    calls = enumerate(("/quote,200", "/help,404", "/pay?by=card,200"))
    rows = [f"2026-05-04,09:00:0{at},192.0.2.1,{call}\n" for at, call in calls]
    assert edges_of(written(tmp_path / "calls.csv", rows)) == {("/quote", "/pay"): 1}

    unclear = written(tmp_path / "calls.csv", [f"10.1.1.1,{row}" for row in rows])
    with pytest.raises(InputError, match="--column client=NUMBER"):
        edges_of(unclear)
    assert edges_of(ServiceLogs(unclear, columns={"client": "4"})) == {("/quote", "/pay"): 1}
