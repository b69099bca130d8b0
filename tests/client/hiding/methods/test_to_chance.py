"""The default methods, judged by a recipient who shuffles the file to learn what chance is."""

import math
import random
import statistics
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

import veilmine
from tests.support import oracle
from tests.support.harness import hide_afresh
from veilmine import HidingError, InputError
from veilmine.hiding.links import Chance
from veilmine.hiding.methods import rebalancing, to_chance
from veilmine.sales.baskets import baskets_from_lists
from veilmine.sample_shop import write_sample_shop

BOTH_WAYS = pytest.mark.parametrize("method", ["split", "remove"])


def shop(seed, *errands, baskets=3000):
    """Baskets of mixed sizes. An errand is its share of them, and the chance of each product."""
    draw, sales = random.Random(seed), []
    for _ in range(baskets):
        appetite = draw.choice([0.5, 1, 2])
        basket = {f"i{n}" for n in range(24) if draw.random() < appetite * 0.3 / (1 + n / 3)}
        for share, products in errands:
            if draw.random() < share:
                basket |= {name for name, odds in products.items() if draw.random() < odds}
        sales.append(basket or {"bag"})
    return sales


def count(baskets, *items):
    return sum(map(set(items).issubset, baskets))


def deviations(baskets, pairs, shuffles=25):
    """Of each pair's count from its counts in shuffles that keep all sizes and totals."""
    samples = [
        [count(each, *pair) for pair in pairs] for each in oracle.shuffles(baskets, shuffles)
    ]
    means = [statistics.mean(counts) for counts in zip(*samples, strict=True)]
    return [
        (count(baskets, *pair) - mean) / math.sqrt(max(mean, 1))
        for pair, mean in zip(pairs, means, strict=True)
    ]


def verdicts(report):
    return [outcome.sighting.verdict for outcome in report.outcomes]


PASTA = (0.15, {"pasta": 0.9, "pesto": 0.7, "wine": 0.4})
BAGELS = (0.2, {"bagels": 0.9, "cheese": 0.8, "salmon": 0.7, "lemons": 0.3})
DELI = shop(1, PASTA, BAGELS)


def test_the_model_of_chance_agrees_with_shuffling():
    baskets = baskets_from_lists(DELI)
    pairs = list(combinations(np.argsort(-baskets.item_counts())[:8].tolist(), 2))
    model = Chance(baskets.contents.lengths(), baskets.item_counts())
    expected = model.together(*np.array(pairs).T)
    shuffled = list(oracle.shuffles(DELI, 30))
    for (one, other), mean in zip(pairs, expected, strict=True):
        counts = [count(each, baskets.items[one], baskets.items[other]) for each in shuffled]
        assert abs(statistics.mean(counts) - mean) < 0.75 * math.sqrt(mean)


@BOTH_WAYS
def test_every_link_of_every_kind_of_secret_ends_at_chance(shared, method):
    secrets = ["pesto => pasta", "bagels, cheese => salmon", "item: wine"]
    report = hide_afresh(DELI, secrets, shared, method=method)
    links = [("pesto", "pasta"), ("bagels", "salmon"), ("cheese", "salmon"), ("wine", "pasta")]
    assert min(deviations(DELI, links, 5)) > 8
    links += [("wine", other) for other in ("pesto", "i0", "i1", "bagels")]
    *hidden, kept = deviations(oracle.read_shared(shared), [*links, ("bagels", "cheese")])
    assert max(map(abs, hidden)) < 3 < kept
    assert verdicts(report) == ["hidden"] * 3
    assert [(each.before.found, each.after.found) for each in report.outcomes] == [
        (True, False)
    ] * 3


def test_an_itemset_loses_the_links_of_its_cheapest_product(shared):
    hide_afresh(DELI, ["bagels, cheese, lemons"], shared)
    pairs = [("bagels", "lemons"), ("cheese", "lemons"), ("bagels", "cheese")]
    *hidden, kept = deviations(oracle.read_shared(shared), pairs)
    assert max(map(abs, hidden)) < 3 < kept


@BOTH_WAYS
def test_only_the_reported_purchases_change(shared, method):
    report = hide_afresh(DELI, ["pasta, pesto"], shared, method=method)
    written = oracle.read_shared(shared)
    before, after = (Counter(item for each in sales for item in each) for sales in (DELI, written))
    assert before - after == Counter(report.removed)
    assert len(written) == len(DELI) + sum(report.moved.values())
    edits, other = (report.moved, report.removed)[:: 1 if method == "split" else -1]
    assert (edits.keys(), other) == ({"pasta", "pesto"}, {})
    assert sum(edits.values()) == count(DELI, "pasta", "pesto") - count(written, "pasta", "pesto")


def test_where_a_link_ends_is_a_secret_draw(shared, tmp_path):
    def draw(key):
        folder = oracle.private_folder(tmp_path, key)
        report = hide_afresh(DELI, ["pasta, pesto"], shared, private_folder=folder)
        seen = report.outcomes[0].sighting
        assert seen.least <= seen.count <= seen.most
        return seen.count

    assert len(set(map(draw, range(12)))) > 4


@BOTH_WAYS
def test_what_is_left_is_a_fair_sample(shared, tmp_path, method):
    whole, left = count(DELI, "bagels", "cheese"), Counter()
    thirds, keys = ("salmon", "lemons", "i0", "i1", "pasta"), 8
    for key in range(keys):
        folder = oracle.private_folder(tmp_path, key)
        hide_afresh(DELI, ["cheese => bagels"], shared, method=method, private_folder=folder)
        rest = [each for each in oracle.read_shared(shared) if {"bagels", "cheese"} <= each]
        for third in thirds:
            share = count(DELI, "bagels", "cheese", third) / whole
            error = math.sqrt(len(rest) * share * (1 - share))
            deviation = (count(rest, third) - share * len(rest)) / error
            assert abs(deviation) < 3
            left[third] += deviation
    # Nor is there a slant that many releases would add up.
    assert max(map(abs, left.values())) < 1.5 * keys


def test_exchanging_edits_spares_other_patterns(shared, tmp_path, monkeypatch):
    def damage():
        reports = [
            hide_afresh(
                DELI,
                ["pasta, pesto", "bagels, cheese"],
                shared,
                private_folder=oracle.private_folder(tmp_path, key),
            )
            for key in range(4)
        ]
        return sum(each.itemsets.lost + each.rules.lost + each.rules.ghosts for each in reports)

    spared = damage()
    monkeypatch.setattr(rebalancing, "_MOST_SWEEPS", 0)
    assert spared < 0.95 * damage()


def test_a_longer_rule_does_not_keep_a_link_that_lives_in_one_context(shared):
    """The pair is popular anyway, so a fair thinning alone would leave the deal nearly whole."""
    sales = shop(2, (0.04, {"i0": 1, "i1": 1, "deal": 1}), (0.12, {"deal": 1}), baskets=6000)

    def lift_within_deals(baskets):
        deals = [each for each in baskets if "deal" in each]
        return count(deals, "i0", "i1") * len(deals) / count(deals, "i0") / count(deals, "i1")

    hide_afresh(sales, ["i0 => i1"], shared, method="remove")
    written = oracle.read_shared(shared)
    assert lift_within_deals(written) < 1.45 < lift_within_deals(sales)
    assert abs(deviations(written, [("i0", "i1")], 10)[0]) < 3


def test_three_products_are_unlinked_although_no_two_of_them_stand_out(shared):
    parities = [{"a", "b", "c"}, {"a", "p", "q"}, {"b", "p", "r"}, {"c", "q", "r"}]
    sales = [each | parities[n % 4] for n, each in enumerate(shop(3, baskets=1200))]
    report = hide_afresh(sales, ["a, b => c"], shared, method="remove")
    assert report.outcomes[0].before.confidence == 1
    assert report.outcomes[0].after.confidence < 0.95
    assert verdicts(report) == ["hidden"]


def test_a_secret_that_chance_explains_is_reported_and_costs_nothing(shared):
    report = hide_afresh(DELI, ["i5, i9"], shared)
    assert (verdicts(report), report.outcomes[0].before.found) == (["chance"], False)
    assert oracle.bag_of(oracle.read_shared(shared)) == oracle.bag_of(DELI)


def test_a_gap_in_the_sales_is_refused_alone_and_reported_beside_a_pairing(shared):
    sales = [each | {"tea" if n % 2 else "coffee"} for n, each in enumerate(DELI)]
    with pytest.raises(HidingError, match="already rarer than chance"):
        hide_afresh(sales, ["tea, coffee"], shared)
    assert not shared.exists()
    report = hide_afresh(sales, ["tea, coffee", "pasta, pesto"], shared)
    assert verdicts(report) == ["rare", "hidden"]


def test_thresholds_hold_as_well_and_say_when_they_force_a_gap(shared):
    def hidden(least):
        report = hide_afresh(DELI, ["pasta, pesto"], shared, min_count=least)
        return verdicts(report), count(oracle.read_shared(shared), "pasta", "pesto")

    (lenient, left), (strict, fewer) = hidden(1000), hidden(4)
    assert (lenient, strict) == (["hidden"], ["forced"])
    assert 3 == fewer < 10 < left < 100


def test_a_threshold_that_deepens_a_gap_is_named_for_it(shared):
    sales = [each | {"tea" if n % 2 else "coffee"} for n, each in enumerate(DELI)]
    report = hide_afresh(sales + [{"tea", "coffee"}] * 90, ["tea, coffee"], shared, min_count=20)
    assert verdicts(report) == ["forced"]


@pytest.mark.filterwarnings("error")
def test_baskets_that_hold_every_product_overflow_nothing(shared):
    report = hide_afresh([["a", "b"]] * 50 + [["c"]] * 50, ["a => b"], shared)
    assert verdicts(report) == ["hidden"]


def test_a_share_holds_for_a_recipient_who_drops_the_split_baskets(shared):
    report = hide_afresh(
        DELI, ["bagels, cheese"], shared, min_support="2%", method="split", margin=False
    )
    assert (
        count(oracle.read_shared(shared), "bagels", "cheese") < 0.02 * len(DELI) < report.min_count
    )


def test_an_excess_in_the_written_file_is_caught(shared, monkeypatch):
    monkeypatch.setattr(to_chance.LinkThinning, "thin_to_chance", lambda *_: None)
    with pytest.raises(HidingError, match="can still be mined"):
        hide_afresh(DELI, ["pasta, pesto"], shared)
    assert not list(shared.parent.iterdir())


def test_a_gap_in_the_written_file_is_caught(shared, monkeypatch):
    monkeypatch.setattr(to_chance, "_count_at", lambda each, at: (0 * each.mean * at).astype(int))
    with pytest.raises(HidingError, match="gap would point at them"):
        hide_afresh(DELI, ["pasta, pesto"], shared)
    assert not list(shared.parent.iterdir())


def test_each_way_of_editing_has_its_reader_and_both_have_bridges(shared):
    sales = [each | {"bag", f"till{n % 9}"} for n, each in enumerate(DELI)] + [{"i0"}] * 20
    split, removed = (
        hide_afresh(sales, ["bagels, cheese"], shared, method=method).outcomes[0].sighting
        for method in ("split", "remove")
    )
    assert {"singles", "totals"} & set(split.suspecting_readers) == {"singles"}
    assert {"singles", "totals"} & set(removed.suspecting_readers) == {"totals"}
    assert split.bridges == removed.bridges == ("salmon", "lemons")


def test_the_default_splits_unless_that_would_show(shared):
    mild = shop(4, (0.02, {"i3": 1, "i4": 1}))
    for sales, secret, method in ((mild, "i3, i4", "split"), (DELI, "bagels, cheese", "remove")):
        chosen, split = (
            hide_afresh(sales, [secret], shared, method=way) for way in (None, "split")
        )
        assert (chosen.method, verdicts(chosen)) == (method, ["hidden"])
        assert not chosen.outcomes[0].sighting.stands_out_without_singles
        assert split.outcomes[0].sighting.stands_out_without_singles == (method == "remove")


def test_kept_columns_are_never_split(tmp_path, shared):
    write_sample_shop(orders := tmp_path / "orders.csv")
    report = hide_afresh(orders, ["Pesto, Fresh pasta"], shared, keep="Date")
    assert (report.method, report.moved) == ("remove", {})
    with pytest.raises(InputError, match="`method='remove'`"):
        hide_afresh(orders, ["Pesto, Fresh pasta"], shared, keep="Date", method="split")


def test_a_removed_link_stays_at_chance_once_baskets_of_one_item_are_dropped(tmp_path, shared):
    write_sample_shop(orders := tmp_path / "orders.csv")
    pair = ("Croissant", "Flat white")
    report = hide_afresh(orders, [", ".join(pair)], shared)
    assert not report.outcomes[0].sighting.stands_out_without_singles
    baskets = list(map(set, veilmine.read_baskets(shared)))
    for some in (baskets, [basket for basket in baskets if len(basket) > 1]):
        assert abs(deviations(some, [pair])[0]) < 3.5


def test_the_top_pairings_are_those_that_mine_shows_and_no_rule_shows_them_after(tmp_path, shared):
    write_sample_shop(orders := tmp_path / "orders.csv")
    with veilmine.EmbeddedProvider() as provider:
        shown = veilmine.mine(orders, provider=provider).strongest(10)
        report = hide_afresh(orders, top=10, output=shared)
        assert [str(each.secret) for each in report.outcomes] == list(map(str, shown))
        links = [(rule.antecedents[0], rule.consequents[0]) for rule in shown]
        for options in ({}, {"min_count": 2, "min_confidence": "1%"}):
            result = veilmine.mine(shared, provider=provider, **options)
            strong = [each.rule for each in result.findings(500) if each.evidence == "strong"]
            assert strong
            for rule in strong:
                for one, other in (*links, *(link[::-1] for link in links)):
                    assert not (one in rule.antecedents and other in rule.consequents), rule

        narrow = veilmine.mine(orders, provider=provider, min_support="3%").filter(left="Pesto")
    narrow.save(rules := tmp_path / "rules.jsonl")
    report = hide_afresh(orders, top=50, among=rules, output=shared)
    assert [str(each.secret) for each in report.outcomes] == list(map(str, narrow.strongest(1)))
    assert "Found only 1 pairing to hide." in report.notes
    with pytest.raises(InputError, match="same sales"):
        hide_afresh(shared, top=1, among=rules, output=tmp_path / "other.csv")


@pytest.mark.parametrize(
    ("secrets", "options", "phrase"),
    [
        (["pasta"], {}, "name it as an item"),
        (["pasta, pesto"], {"margin": False}, "`margin=False` hides only under a threshold"),
        (["pasta, pesto"], {"method": "minfia"}, "`min_support=` or `min_count=`"),
        (["pasta => pesto"], {"method": "best", "min_count": 5}, "`min_confidence=`"),
        (["pasta, pesto"], {"among": "rules.csv"}, "Add `top=`"),
    ],
)
def test_what_does_not_fit_is_refused(shared, secrets, options, phrase):
    with pytest.raises(InputError, match=phrase):
        hide_afresh(DELI, secrets, shared, **options)


def test_a_result_too_large_to_check_advises_only_options_of_hide(shared):
    sales = [[f"item{n}" for n in range(20)]] * 3
    with pytest.raises(veilmine.LimitError, match="no thresholds") as refusal:
        hide_afresh(sales, ["item0 => item1"], shared, min_count=2, min_confidence="80%")
    assert "max_length" not in str(refusal.value)
