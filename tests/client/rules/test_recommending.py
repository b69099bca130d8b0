import itertools

import pytest

import veilmine
from tests.support import oracle
from veilmine import InputError, Rule, recommend
from veilmine.rules import arrow_reading, reading


def test_every_cart_gets_each_likelier_item_once_and_none_of_its_own(mine, tmp_path):
    result = mine(oracle.shop(2, 60, items=6), min_count=2, min_confidence="20%")
    result.save(tmp_path / "rules.parquet")
    rules = veilmine.read_rules(tmp_path / "rules.parquet")
    names = [f"i{item}" for item in range(6)]
    for cart in itertools.chain(*(itertools.combinations(names, size) for size in (1, 2, 3))):
        expected = {
            item
            for rule in rules
            if {*rule.antecedents} <= {*cart}
            and not {*rule.consequents} & {*cart}
            and rule.lift > 1
            for item in rule.consequents
        }
        offers = recommend(result, cart, top=99)
        assert sorted(offer.item for offer in offers) == sorted(expected)
        assert recommend(rules, cart * 2, top=99) == offers
        assert recommend(result, cart, top=1) == offers[:1]
    assert recommend(tmp_path / "rules.parquet", "I0 ") == recommend(result, ["i0"]) != []


def test_many_baskets_beat_a_lucky_few():
    rules = [
        Rule(("tea", "jam"), ("caviar",), 3, 3, 10, 1000),
        Rule(("tea",), ("milk",), 90, 100, 300, 1000),
        Rule(("tea", "jam"), ("milk",), 3, 3, 300, 1000),
        Rule(("tea",), ("bag",), 95, 100, 990, 1000),
    ]
    offers = recommend(rules, ["tea", "jam"])
    assert [(offer.item, offer.rule) for offer in offers] == [
        ("milk", rules[1]),
        ("caviar", rules[0]),
    ]


def test_a_name_that_no_rule_has_is_pointed_out(mine):
    result = mine(oracle.PAPER_BASKETS)
    offers = recommend(result, ["Salt", "Suger", "Milk, Bread"])
    assert [offer.item for offer in offers] == ["Rice"]
    assert offers.notes == (
        'No rule has "Suger". Did you mean "Sugar"?',
        'No rule has "Milk, Bread". If that is several items, give each by itself, with no comma.',
    )


@pytest.mark.parametrize(("rules", "cart"), [([], []), ([], " "), ([], None), (["a => b"], "a")])
def test_what_is_no_cart_or_no_rules_is_refused(rules, cart):
    with pytest.raises(InputError):
        recommend(rules, cart)


@pytest.mark.parametrize("form", [".csv", ".jsonl", ".parquet", ".xlsx"])
def test_a_large_file_gives_the_same_offers(mine, tmp_path, monkeypatch, form):
    names, path = [*oracle.AWKWARD, "tea", "jam"], tmp_path / f"rules{form}"
    result = mine([names[at : at + 3] for at in range(len(names))], min_count=1)
    result.save(path)
    assert arrow_reading.for_cart(path, lambda _: True) == list(result.rules)
    assert (
        arrow_reading.between_single_items(path) == list(result.rules.between_single_items()) != []
    )
    monkeypatch.setattr(reading, "BULK_BYTES", 0)
    assert veilmine.suggest(path, min_confidence=0.5).secrets == (
        veilmine.suggest(result, min_confidence=0.5).secrets
    )
    for cart in ([*pair, "jan"] for pair in itertools.pairwise(names)):
        offers, expected = recommend(path, cart), recommend(list(result.rules), cart)
        assert (offers, offers.notes) == (expected, expected.notes)


def test_a_large_file_that_was_changed_is_read_or_refused_as_a_small_one(
    mine, tmp_path, monkeypatch
):
    result, path = mine(oracle.PAPER_BASKETS), tmp_path / "rules.csv"
    result.save(path)
    monkeypatch.setattr(reading, "BULK_BYTES", 0)
    header, first, *rest = path.read_text().splitlines()
    path.write_text("\n".join(["My rules", header, first, *rest]))
    assert recommend(path, "Sugar") == recommend(result, "Sugar") != []
    left, right, _, *others = first.split(",")
    path.write_text("\n".join([header, ",".join([left, right, "99", *others]), *rest]))
    with pytest.raises(InputError, match="Line 2"):
        recommend(path, "Caviar")
