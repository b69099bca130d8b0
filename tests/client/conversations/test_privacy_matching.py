import itertools
from fractions import Fraction

import pytest

import veilmine
from tests.support.service_logs import written
from veilmine import InputError

RENTAL = """
version = 1

[policies]
atlas = [
  { resource = "location", topic = "retention", values = ["no retention"] },
  { resource = "location", topic = "recipient", values = ["same"] },
  { resource = "route", topic = "purpose", values = ["booking", "research"] },
]
globe = [
  { resource = "location", topic = "retention", values = ["indefinitely"] },
  { resource = "location", topic = "recipient", values = ["same", "government"] },
  { resource = "route", topic = "purpose", values = ["booking"] },
]
Storage = []

[[requirements]]
client = "rental"
providers = ["atlas", "globe"]
threshold = 0.3

[[requirements.assertions]]
resource = "Location"
topic = "Retention"
values = "stated-purpose"
weight = 0.7
mandatory = true

[[requirements.assertions]]
resource = "location"
topic = "recipient"
values = ["same", "government"]
weight = 0.1

[[requirements.assertions]]
side = "practice"
resource = "route"
topic = "purpose"
values = ["booking"]
weight = 0.2

[compositions]
good = ["rental -> atlas", "rental -> storage"]
bad = ["rental -> atlas", "rental -> globe"]
"""


@pytest.fixture
def rental(tmp_path):
    return written(tmp_path / "rental.toml", RENTAL)


@pytest.fixture
def match(tmp_path):
    """One stated assertion against one wanted one, both about the same resource."""

    def match(stated, wanted, **options):
        policy = f'{{resource = "r", {stated}}}' if stated else ""
        text = f"""policies.p = [{policy}]
            requirements = [{{client = "c", assertions = [{{resource = "r", {wanted}}}]}}]"""
        return veilmine.match_privacy(written(tmp_path / "p.toml", text), "c", "p", **options)

    return match


def test_a_high_enough_degree_does_not_excuse_a_mandatory_assertion(rental):
    assert veilmine.match_privacy(rental, "rental", "atlas").degree == 1
    match = veilmine.match_privacy(rental, "Rental", "GLOBE")
    assert (match.degree, match.threshold, bool(match)) == (Fraction(3, 10), Fraction(3, 10), False)
    assert list(map(str, match.failures)) == [
        "Expects retention of Location: statedpurpose (weight 0.7, mandatory), "
        "but the policy says indefinitely."
    ]


def test_the_threshold_is_inclusive_and_exact(tmp_path):
    path = written(tmp_path / "p.toml", RENTAL.replace("mandatory = true", ""))
    assert veilmine.match_privacy(path, "rental", "globe").is_compatible
    match = veilmine.match_privacy(path, "rental", "globe", threshold="30.01%")
    assert match.faults == ("the matching degree 30% is under 30.01%",)


def test_pcm_agrees_with_its_definition_in_every_case(tmp_path):
    weights = {"a": Fraction(1, 2), "b": Fraction(1, 3), "c": Fraction(1, 6)}
    subsets = ["".join(some) for size in range(4) for some in itertools.combinations("abc", size)]

    def assertions(resources, more=lambda _: ""):
        each = (f'{{resource="{r}", topic="purpose", values="x"{more(r)}}}' for r in resources)
        return f"[{', '.join(each)}]"

    lines = [f"policies.p{kept} = {assertions(kept)}\n" for kept in subsets]
    for must in subsets:
        wanted = assertions(
            "abc",
            lambda r, must=must: f', weight="{weights[r]}", mandatory={str(r in must).lower()}',
        )
        lines.append(f'[[requirements]]\nclient="c{must}"\nthreshold=0.5\nassertions={wanted}\n')
    model = veilmine.read_privacy_model(written(tmp_path / "p.toml", lines))
    for must, kept in itertools.product(subsets, subsets):
        match = veilmine.match_privacy(model, f"c{must}", f"p{kept}")
        assert match.degree == sum(map(weights.get, kept))
        assert match.is_compatible == (match.degree >= 0.5 and set(must) <= set(kept))
        assert {f.requirement.assertion.resource for f in match.failures} == set("abc") - set(kept)


@pytest.mark.parametrize(
    ("topic", "narrow", "wide"),
    [
        ("recipient", 'values=["same"]', 'values=["same", "government"]'),
        ("recipient", 'values=["research"]', 'values=["public"]'),
        ("retention", 'values="noretention"', 'values="statedpurpose"'),
        (
            "purpose",
            'values="x", level="operation"',
            'values="x", level="operation", scope="partial"',
        ),
    ],
)
def test_a_practice_is_matched_the_other_way_round(match, topic, narrow, wide):
    narrow, wide = (f'topic="{topic}", {terms}' for terms in (narrow, wide))
    assert match(narrow, wide)
    assert not match(wide, narrow)
    assert match(wide, f'{narrow}, side="practice"')
    assert not match(narrow, f'{wide}, side="practice"')


def test_silence_is_no_promise(match):
    wanted = 'topic="purpose", values="x"'
    assert "has no purpose for that data" in str(match("", wanted).failures[0])
    assert not match(f'{wanted}, level="operation"', wanted)


def test_kanon_is_the_least_k_of_the_later_calls(match):
    two, three, endless = (f'topic="kanon", scope="{k}"' for k in ("GTE2", "GTE3", "INFINITE"))
    assert match(three, two)
    assert match(endless, three)
    assert not match(three, endless)
    graph = [("r", "next", 1), ("other", "next", 1), ("next", "last", 1)]
    assert match("", two, graph=graph)
    assert match(endless, three, graph=graph).failures[0].reason == "the graph shows k = 2"
    assert match("", endless, graph=[("first", "r", 1)])
    assert not match(two, endless, graph=[("first", "r", 1)])
    assert not match("", two, graph=[("first", "p", 1)])
    assert not match(two, two, graph=[("p", "next", 1)])


def test_a_composition_needs_every_dependency(rental):
    assert veilmine.match_composition(rental, "good")
    for bad in (
        veilmine.match_composition(rental, "bad"),
        veilmine.match_composition(rental, graph=[("rental", "atlas", 1), ("rental", "globe", 1)]),
    ):
        assert (bool(bad), list(map(bool, bad.matches))) == (False, [True, False])
    with pytest.raises(InputError, match="none of these dependencies"):
        veilmine.match_composition(rental, graph=[("rental-v2", "globe", 1)])


def test_select_passes_over_a_policy_that_fails(rental):
    graph = [("rental", "atlas", 0.9), ("rental", "globe", 0.1)]
    graph += [("taxi", "atlas", 0.5), ("taxi", "globe", 0.9)]
    assert veilmine.select_service(graph, "rental", "atlas,globe").chosen.service == "globe"
    selection = veilmine.select_service(graph, "rental", "atlas,globe", policies=rental)
    assert selection.chosen.service == "atlas"
    assert selection.candidates[1].faults == ("the mandatory retention of Location fails",)


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ("mandatory =", "mandatry =", 'assertion 1: "mandatry" .* Did you mean "mandatory"'),
        ("mandatory = true", 'mandatory = "no"', "true or false"),
        ("weight = 0.7", "weight = 0.6", "add up to 0.9"),
        ("weight = 0.7", "", "weight is missing"),
        ("weight = 0.7", "weight = 70", "over 100%"),
        ('"Retention"', '"retension"', 'Did you mean "retention"'),
        ('"Retention"', '"kanon"', "scope is missing"),
        ("weight = 0.1", 'weight = 0.1\nscope = "partial"', "private as a whole"),
        ('"rental -> storage"', '"rentl -> storage"', 'Did you mean "rental"'),
        ('"rental -> storage"', '"rental, storage"', "no dependency"),
        ("Storage = []", "Storage = []\nstorage = []", "letter case"),
        ("Storage = []", "Storage = [1]", "list of tables"),
        ("version = 1", "version = 2", "only version 1"),
        ("version = 1", 'domains.recipient = ["same"]', '"government" is not in the domain'),
        ("version = 1", "version", "not valid TOML.*line 2"),
    ],
)
def test_a_faulty_file_names_the_place(tmp_path, old, new, phrase):
    with pytest.raises(InputError, match=phrase):
        veilmine.read_privacy_model(written(tmp_path / "p.toml", RENTAL.replace(old, new)))
