import itertools
import random
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import veilmine
from tests.support.service_logs import FIVE_SERVICES, visits, written
from veilmine import InputError

NAMES = st.sampled_from("abcdef")
TENTHS = st.integers(1, 10).map(lambda tenths: Fraction(tenths, 10))
GRAPHS = st.dictionaries(
    st.tuples(NAMES, NAMES).filter(lambda e: e[0] != e[1]), TENTHS, max_size=12
)


def all_routes(edges, route, probability=Fraction(1)):
    yield route, probability
    for (source, destination), step in edges.items():
        if source == route[-1] and destination not in route:
            yield from all_routes(edges, route + destination, probability * step)


@given(GRAPHS)
@settings(max_examples=150)
def test_every_measure_agrees_with_a_list_of_all_routes(edges):
    names = sorted({name for edge in edges for name in edge})
    routes = [found for name in names for found in all_routes(edges, name)]
    best = {}
    for route, probability in routes:
        if len(route) > 1:
            best[route[0], route[-1]] = max(best.get((route[0], route[-1]), 0), probability)
    entries = [a for a in names if all((a, b) in best for b in names if (b, a) in best)]

    triples = [(*edge, probability) for edge, probability in edges.items()]
    table = veilmine.measure_anonymity(triples)
    assert [(pair.source, pair.destination) for pair in table] == sorted(best)
    for pair in table:
        into = {a: p for (a, b), p in best.items() if b == pair.destination}
        ways = [way for way, _ in routes if way[0] in entries and way[-1] == pair.destination]
        assert pair.k == len(into)
        assert pair.path_probability == float(into[pair.source])
        assert pair.probabilistic_k == pytest.approx(into[pair.source] / sum(into.values()))
        assert pair.is_unavoidable == all(pair.source in way for way in ways)

    for source in names[:1]:
        for each in veilmine.select_service(triples, source, names[1:]).candidates:
            pair = table.pair(source, each.service)
            assert each.probabilistic_k == (pair.probabilistic_k if pair else 0)
            assert each.is_giveaway == bool(pair and pair.is_giveaway)
            assert not (each.is_giveaway and not each.faults)
            always = {**edges, (source, each.service): 1}
            changed = veilmine.measure_anonymity([(*edge, p) for edge, p in always.items()])
            right = changed.pair(source, each.service).probabilistic_k
            assert each.if_always_called == pytest.approx(right)


def test_a_chain_too_unlikely_for_a_float_still_counts():
    table = veilmine.measure_anonymity([(n, n + 1, 1e-9) for n in range(50)])
    assert table.k("50") == 50
    assert table.pair("0", "50").path_probability == 0
    assert table.pair("49", "50").probabilistic_k == pytest.approx(1)


def test_observed_shares_agree_with_a_count_by_hand(tmp_path):
    chance = random.Random(3)
    routes = [chance.choices("abcde", k=chance.randint(1, 6)) for _ in range(60)]
    log = written(tmp_path / "access.log", visits(*map(" ".join, routes)))
    complete = [(f"/{a}", f"/{b}", 0.5) for a, b in itertools.permutations("abcdz", 2)]
    table = veilmine.measure_anonymity(complete, logs=log)
    for a, b in itertools.permutations("abcd", 2):
        with_b = [route for route in routes if b in route]
        after_a = [route for route in with_b if a in route[: route.index(b)]]
        pair = table.pair(f"/{a}", f"/{b}")
        assert (pair.windows, pair.observed_share) == (len(with_b), len(after_a) / len(with_b))
    assert table.pair("/a", "/z").observed_share is None
    assert "The logs lack 1 service of the graph." in table.notes


def test_a_call_that_also_comes_later_did_not_come_first(embedded, tmp_path):
    log = written(tmp_path / "access.log", visits(*["rate cart rate"] * 9, "cart rate"))
    table = veilmine.measure_anonymity(veilmine.mine_conversations(log, provider=embedded))
    assert table.pair("/cart", "/rate").observed_share == 0.1
    assert [(pair.source, pair.destination) for pair in table.giveaways()] == [("/rate", "/cart")]


@pytest.mark.parametrize("times", [(1, 2, 3), (1, 1, 1), (3, 2, 1)])
def test_a_caller_came_before_its_call_whenever_the_lines_were_written(embedded, tmp_path, times):
    calls = list(zip(times, (",web", "web,cart", "cart,stock"), strict=True))
    rows = [f"{time},t{trace},{call}\n" for trace in range(5) for time, call in calls]
    log = written(tmp_path / "calls.csv", ["time,trace,caller,service\n", *rows])
    table = veilmine.measure_anonymity(veilmine.mine_conversations(log, provider=embedded))
    assert {(pair.source, pair.destination, pair.observed_share) for pair in table} == {
        ("web", "cart", 1),
        ("web", "stock", 1),
        ("cart", "stock", 1),
    }


def test_the_logs_overrule_the_graph_either_way(tmp_path):
    routes = ["home cart pay"] * 9 + ["pay"] + ["home help", "help"] * 5
    log = written(tmp_path / "access.log", visits(*routes))
    graph = [("/home", "/cart", 0.5), ("/home", "/pay", 0.5), ("/home", "/help", 0.5)]

    def named(**options):
        table = veilmine.measure_anonymity(graph, **options)
        return [f"{pair.destination}{pair.source}" for pair in table.giveaways()]

    assert named() == ["/cart/home", "/help/home", "/pay/home"]
    assert named(logs=log) == ["/pay/cart", "/cart/home", "/pay/home"]
    assert named(logs=log, certainty="91%") == ["/cart/home"]


def test_mined_counts_show_where_conversations_start_midway(tmp_path):
    rows = ["source,destination,probability,count\n", "a,b,1,10\n", "b,c,0.5,50\n"]
    table = veilmine.measure_anonymity(written(tmp_path / "graph.csv", rows))
    assert [table.pair(source, "c").is_unavoidable for source in "ab"] == [False, True]


def test_logs_of_other_services_are_refused(tmp_path):
    with pytest.raises(InputError, match="none of the graph's services"):
        veilmine.measure_anonymity(FIVE_SERVICES, logs=written(tmp_path / "a.log", visits("x y")))


def test_logs_can_show_a_way_round_what_the_graph_makes_unavoidable(embedded, tmp_path):
    rows = [f"{n},{n},help\n" for n in range(10, 40)] + ["1,10,home\n", "2,11,home\n"]
    path = written(tmp_path / "calls.csv", ["time,client,service\n", *rows])
    table = veilmine.measure_anonymity(veilmine.mine_conversations(path, provider=embedded))
    assert not table.pair("home", "help").is_unavoidable
