"""Closed and maximal itemsets and the top k, whether the provider selects them or the client."""

import itertools
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import veilmine
from tests.support import oracle
from tests.support.harness import mine_in_process
from veilmine import InputError, VerificationError
from veilmine.mining.request import select
from veilmine.protocol.verification import verify
from veilmine.sales.baskets import baskets_from_lists
from veilmine_common.patterns import COUNT, Patterns, Task
from veilmine_common.progress import ignore_progress


def expected(baskets, min_count, kind, top=None, max_length=None):
    found = oracle.itemsets(baskets, min_count, max_length)
    kept = [
        (tuple(sorted(itemset)), count)
        for itemset, count in found.items()
        if kind == "all"
        or not any(
            itemset < other and (kind == "maximal" or found[other] == count) for other in found
        )
    ]
    return set(sorted(kept, key=lambda each: (-each[1], len(each[0]), each[0]))[:top])


def listed(itemsets):
    return {(each.items, each.count) for each in itemsets}


@pytest.mark.parametrize("algorithm", ["auto", "eclat"], ids=["by the provider", "by the client"])
@settings(max_examples=300)
@given(
    baskets=oracle.random_baskets,
    min_count=st.sampled_from([1, 2, 3, 34]),
    kind=st.sampled_from(["all", "closed", "maximal"]),
    top=st.none() | st.integers(1, 30),
)
def test_agrees_with_the_oracle(algorithm, baskets, min_count, kind, top):
    asked = Task(min_count, algorithm=algorithm, kind=kind, top=top)
    task = asked.as_far_as_engines_go()
    itemsets, _ = select(mine_in_process(baskets, task).itemsets, asked, task)
    assert listed(itemsets) == expected(baskets, min_count, kind, top)


@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_larger_sales_agree_with_the_clients_own_selection(kind):
    baskets = oracle.shop(9, 1500, items=16) * 3
    by_client, _ = select(mine_in_process(baskets, Task(9)).itemsets, Task(9, kind=kind), Task(9))
    assert listed(mine_in_process(baskets, Task(9, kind=kind)).itemsets) == listed(by_client)


def test_long_itemsets_need_not_list_their_subsets(provider):
    remote = {"provider": provider.invite, "privacy": "symbols", "min_confidence": None}
    result = veilmine.mine([range(300), range(100, 500)], min_count=1, closed=True, **remote)
    assert [(len(each.items), each.count) for each in result.itemsets] == [
        (200, 2),
        (300, 1),
        (400, 1),
    ]
    assert result.checked.startswith("Checked the whole result")


@pytest.mark.parametrize("privacy", ["symbols", "blind"])
def test_through_a_provider(provider, privacy):
    sales, remote = oracle.PAPER_BASKETS, {"provider": provider.invite, "privacy": privacy}
    cases = itertools.product(["all", "closed", "maximal"], [None, 3], [None, "40%"])
    for kind, top, confidence in itertools.islice(cases, 0, None, 1 if privacy == "symbols" else 5):
        flags = {"closed": kind == "closed", "maximal": kind == "maximal", "top_k": top}
        result = veilmine.mine(sales, min_count=2, min_confidence=confidence, **flags, **remote)
        assert listed(result.itemsets) == expected(sales, 2, kind, top)
        assert top or len(result.rules) == (26 if confidence else 0)


@pytest.mark.parametrize(
    "options",
    [{"privacy": "symbols"}, {"privacy": "blind"}, {"privacy": "symbols", "closed": True}],
)
def test_the_top_k_raise_the_threshold_of_the_rules_however_they_are_found(provider, options):
    sales, remote = oracle.shop(10, 300), {"provider": provider.invite, "min_confidence": "20%"}
    top = veilmine.mine(sales, min_count=15, top_k=20, **options, **remote)
    assert top.min_count == min(each.count for each in top.itemsets) > 15
    plain = veilmine.mine(sales, min_count=top.min_count, privacy="symbols", **remote)
    assert list(top.rules) == list(plain.rules) != []


def test_the_top_k_need_no_threshold():
    sales = oracle.shop(10, 1000)
    with veilmine.EmbeddedProvider() as provider:
        result = veilmine.mine(sales, top_k=1500, min_confidence=None, provider=provider)
        again = veilmine.mine(sales, top_k=5, max_length=1, provider=provider)
    assert listed(result.itemsets) == expected(sales, 1, "all", 1500)
    assert result.min_count == min(each.count for each in result.itemsets) < 10
    assert "Left out" in result.notes[-1]
    assert listed(again.itemsets) == expected(sales, 1, "all", 5, 1)


@pytest.mark.parametrize("fault", ["omitted", "altered", "invented"])
def test_a_wrong_closed_itemset_is_caught(fault):
    sales = [["a", "b", "c"]] * 3 + [["a", "b", "c", "d", "e"]] * 2
    task = Task(2, kind="closed")

    def falsify(patterns):
        tree = patterns.itemsets.copy()
        row = (tree[1:, COUNT] == 0).argmax() + 1 if fault == "invented" else -1
        tree[row, COUNT] = {"omitted": 0, "altered": 4, "invented": 2}[fault]
        return Patterns(tree, patterns.rules)

    def checked(falsify):
        rules = mine_in_process(sales, task, falsify)
        return verify(rules, baskets_from_lists(sales), task, False, ignore_progress)

    assert checked(lambda patterns: patterns)
    with pytest.raises(VerificationError):
        checked(falsify)


def test_a_provider_that_stops_short_of_k_is_caught():
    task = Task(1, top=6)

    def answer_for_fewer(patterns):
        tree = patterns.itemsets
        return replace(patterns, itemsets=tree[(tree[:, COUNT] >= 4) | (tree[:, COUNT] == 0)])

    with pytest.raises(VerificationError):
        mine_in_process(oracle.PAPER_BASKETS, task, answer_for_fewer)


@pytest.mark.parametrize("options", [{"closed": True, "maximal": True}, {"top_k": 0}])
def test_a_bad_selection_is_refused(options):
    with pytest.raises(InputError):
        veilmine.mine(oracle.PAPER_BASKETS, **options)
