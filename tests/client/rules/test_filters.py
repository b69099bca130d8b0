import re
import unicodedata
from fractions import Fraction

import pytest

import veilmine
from tests.support import oracle
from veilmine import InputError, RuleFilter
from veilmine.parameters import in_flags


@pytest.fixture(scope="module")
def result(mine):
    return mine(oracle.shop(3, 80, items=6), min_count=3, min_confidence="20%")


def items(rule):
    return {*rule.antecedents, *rule.consequents}


@pytest.mark.parametrize(
    ("conditions", "holds"),
    [
        ({"item": "i2"}, lambda rule: "i2" in items(rule)),
        ({"item": ["i4", "i5"]}, lambda rule: items(rule) & {"i4", "i5"}),
        ({"left": "i2"}, lambda rule: "i2" in rule.antecedents),
        ({"right": "i2"}, lambda rule: "i2" in rule.consequents),
        ({"without": ["i0", "i1"]}, lambda rule: not items(rule) & {"i0", "i1"}),
        ({"min_length": 3}, lambda rule: len(items(rule)) >= 3),
        ({"max_length": 2}, lambda rule: len(items(rule)) == 2),
        ({"min_lift": "1,2"}, lambda rule: rule.lift >= 1.2),
        (
            {"left": "i0", "right": "i1", "min_lift": 1},
            lambda rule: "i0" in rule.antecedents and "i1" in rule.consequents and rule.lift >= 1,
        ),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else "",
)
def test_a_filter_keeps_exactly_its_rules_in_their_order(result, conditions, holds):
    expected = [rule for rule in result.rules if holds(rule)]
    assert 0 < len(expected) < len(result.rules)
    assert list(result.filter(**conditions).rules) == expected


def test_a_rule_exactly_on_the_lift_stays(result):
    for rule in result.rules[::9]:
        lift = Fraction(rule.count * rule.baskets, rule.antecedent_count * rule.consequent_count)
        for spelling in (lift, str(lift), float(lift)):
            assert rule in result.filter(min_lift=spelling).rules
        assert rule not in result.filter(min_lift=lift + Fraction(1, 10**18)).rules


def test_a_name_is_found_however_it_is_typed(mine):
    result = mine([["Crème cheese ", 7], ["tea", "007"]] * 2, min_count=2)
    for typed in (
        "crème CHEESE",
        " Crème  cheese",
        unicodedata.normalize("NFD", "Crème cheese"),
        7,
    ):
        assert [items(rule) for rule in result.filter(item=typed).rules] == [
            {"Crème cheese", "7"}
        ] * 2


def test_a_misspelt_name_stops_the_job_before_anything_is_sent(mine):
    stages = set()
    with pytest.raises(InputError, match=r'`left=` "Mlik" matches no item.*"Milk"'):
        mine(
            oracle.PAPER_BASKETS,
            filter=RuleFilter(left="Mlik"),
            progress=lambda stage, *_: stages.add(stage),
        )
    assert stages == {veilmine.Stage.READING}


@pytest.mark.parametrize(
    "conditions",
    [
        {"min_lift": "high"},
        {"min_lift": -1},
        {"min_lift": "150%"},
        {"min_lift": float("nan")},
        {"min_length": 0},
        {"alpha": 5},
        {"alpha": 0},
        {"correction": "sidak"},
    ],
    ids=str,
)
def test_a_condition_that_means_nothing_is_refused(conditions):
    with pytest.raises(InputError):
        RuleFilter(**conditions)


def test_without_rules_the_itemsets_are_filtered(mine):
    result = mine(oracle.PAPER_BASKETS, min_count=2, min_confidence=None)
    kept = result.filter(item="sugar", without="rice", min_length=2).itemsets
    assert list(map(str, kept)) == ["Bread, Sugar", "Milk, Sugar", "Bread, Milk, Sugar"]
    with pytest.raises(InputError, match="No rules were asked for"):
        result.filter(left="sugar")


@pytest.mark.parametrize(
    ("baskets", "options", "words"),
    [
        (oracle.PAPER_BASKETS, {"min_count": 4}, "lower --min-support"),
        (oracle.PAPER_BASKETS, {"min_count": 9, "min_confidence": None}, "No item sells that"),
        (oracle.PAPER_BASKETS, {"max_length": 1}, "--max-length of 2"),
        ([["a"], ["b"]] * 3, {}, "how the file was read"),
        ([["a", "b"], ["c", "d"]], {}, "More sales"),
        ([["a", "b"], ["a"], ["a"], ["b"], ["b"]] * 2, {"min_count": 2}, "33% or less"),
        (oracle.PAPER_BASKETS, {"filter": RuleFilter(min_lift=9)}, "filters left nothing"),
        (oracle.PAPER_BASKETS, {"filter": RuleFilter(significant=True)}, "--correction fdr"),
        (
            oracle.PAPER_BASKETS,
            {"min_count": 3, "filter": RuleFilter(item="salt")},
            '"Salt" is in 2 baskets',
        ),
    ],
    ids=range(9),
)
def test_an_empty_result_says_what_to_try(mine, baskets, options, words):
    assert words in in_flags(mine(baskets, **options).advice())


def test_a_result_with_rules_needs_no_advice(result):
    assert result.advice() == ""


@pytest.mark.parametrize("side", ["item", "left", "right"])
def test_the_thresholds_advised_for_an_item_give_it_rules(mine, deli, side):
    wanted = RuleFilter(**{side: "flowers"})
    advised = re.search(
        r"min_count=(\d+), min_confidence='(\d+%)'", mine(deli, filter=wanted).advice()
    )
    result = mine(deli, min_count=int(advised[1]), min_confidence=advised[2], filter=wanted)
    assert len(result.rules) >= 3
