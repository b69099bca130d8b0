import random
import re
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import veilmine
from tests.support import oracle
from veilmine.mining import threshold_choice
from veilmine.mining.threshold_choice import ENOUGH_FINDINGS, MOST_RULES
from veilmine.sales.baskets import baskets_from_lists

_chance = random.Random(0)
# No pair reaches 1%.
SPARSE = [[f"left{n}", f"right{n}"] for n in range(150) for _ in range(8)]
# At 1%, nearly every set of the 14 items is frequent.
DENSE = [[n for n in range(14) if _chance.random() < 0.7] for _ in range(400)]
# No rule reaches 50%.
LOOSE = [basket for n in range(20) for basket in [[n, f"{n}b"]] + [[n], [f"{n}b"]] * 2] * 15
BUNDLE = [list(range(28))] * 3 + [[1], [2]]


def chosen_in(result):
    (note,) = (note for note in result.notes if note.startswith("Chose"))
    pairs = re.findall(r"(\w+)='?([\d.]*\d%?)", note)
    return {name: value if "%" in value else int(value) for name, value in pairs}


@settings(max_examples=50)
@given(oracle.random_baskets, st.integers(1, 5), st.integers(1, 40))
def test_sample_counts_are_complete_from_the_count_that_they_state(lists, least, room):
    baskets = baskets_from_lists(lists)
    taken = threshold_choice.sample_counts(baskets.contents, least, room, None)
    found = oracle.itemsets_of(taken.lattice.itemsets(taken.items, baskets.items))

    def longer(itemsets):
        return {items: count for items, count in itemsets.items() if len(items) > 1}

    assert longer(found) == longer(oracle.itemsets(lists, taken.least))
    assert len(longer(found)) <= room
    assert taken.least == least or len(longer(oracle.itemsets(lists, taken.least - 1))) > room


@pytest.mark.parametrize(
    "baskets", [SPARSE, DENSE, LOOSE, BUNDLE], ids=["sparse", "dense", "loose", "bundle"]
)
def test_the_list_is_readable_and_the_noted_parameters_repeat_it(mine, baskets):
    result = mine(baskets)
    assert ENOUGH_FINDINGS <= len(result.rules) <= MOST_RULES
    assert list(mine(baskets, **chosen_in(result)).rules) == list(result.rules)
    veilmine.suggest(result, min_confidence="50%")


def test_the_usual_thresholds_stay_where_they_serve(mine, deli):
    assert chosen_in(mine(deli)) == {"min_support": "1%", "min_confidence": "50%"}


def test_a_threshold_that_is_given_stays(mine):
    assert mine(LOOSE, min_count=2).min_confidence == Fraction(1, 2)
    assert mine(SPARSE, min_confidence="90%").min_confidence == Fraction(9, 10)
    assert mine(SPARSE, min_confidence=None).min_count == 12
    assert mine(DENSE, max_length=3).rules.lengths().max() <= 3


def test_a_large_file_is_sampled_whatever_the_order_of_its_rows(monkeypatch):
    monkeypatch.setattr(threshold_choice, "MOST_BASKETS", 100)
    lists = oracle.shop(1, 700) + [["twin", "pair"]] * 300 + [[]] * 10

    def sample():
        taken = threshold_choice.sample_of(baskets_from_lists(lists).contents)
        return sorted(taken[row].tolist() for row in range(len(taken)))

    before = sample()
    random.Random(1).shuffle(lists)
    assert sample() == before
    assert len(before) == 100
    assert max(map(before.count, before)) in (29, 30)


@pytest.mark.parametrize("privacy", ["symbols", "blind"])
def test_a_remote_provider_gets_one_job_as_if_the_thresholds_had_been_given(provider, privacy):
    remote = {"provider": provider.invite, "privacy": privacy}
    stages = []
    chosen = veilmine.mine(LOOSE, progress=lambda stage, *_: stages.append(stage), **remote)
    typed = veilmine.mine(LOOSE, **chosen_in(chosen), **remote)
    assert len(chosen.rules) == 40
    assert (chosen.asked, chosen.disclosure.rounds) == (typed.asked, typed.disclosure.rounds)
    assert stages.count(veilmine.Stage.CONNECTING) == 1


def test_a_remote_provider_never_sees_items_under_the_usual_support(provider):
    result = veilmine.mine(SPARSE, provider=provider.invite, privacy="symbols")
    assert result.min_count == 12
    assert len(result.disclosure.baskets_of_symbol) == 0
    assert any("would show the provider more" in note for note in result.notes)
