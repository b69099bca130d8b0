import itertools
import math
from collections import Counter

import numpy as np
import pytest
from scipy.special import ndtr

import veilmine
from tests.support import anonymity_oracle as oracle
from veilmine.anonymity import forms, masking

pytestmark = pytest.mark.xdist_group("tables")

PEOPLE = oracle.people(5, 300)
AGES = {"id": list(range(3000)), "age": [20 + number % 61 for number in range(3000)]}


def test_the_bare_curve_and_its_inverse():
    numbers = np.array([10.0, 20, 30, 40, 50])
    assert masking.s_curve(numbers, 10, 50).tolist() == [0, 0.125, 0.5, 0.875, 1]
    assert masking.inverse_s_curve(masking.s_curve(numbers, 10, 50), 10, 50) == pytest.approx(
        numbers
    )


@pytest.mark.parametrize(("noise", "least", "most"), [(0, 1, 1), (0.25, 0.06, 0.16)])
def test_the_recoverable_values_are_those_that_inverting_gets(tmp_path, noise, least, most):
    release = veilmine.anonymize(AGES, tmp_path / "out.csv", mask="age", keep="id", noise=noise)
    right = 0
    for row, masked in oracle.rows_of(release.columns()):
        share = math.sqrt(masked / 2) if masked <= 0.5 else 1 - math.sqrt((1 - masked) / 2)
        right += round(20 + 60 * share) == AGES["age"][int(row)]
    assert release.masking.columns[0].recovered == right
    assert least <= right / 3000 <= most
    assert any("can undo" in line for line in release.cautions) == (noise == 0)


def test_the_noise_is_fresh_and_wide_enough_for_few_values(tmp_path):
    table = {"children": [0, 1, 2, 3, None] * 200, "unused": ["x"] * 1000}
    one, other = (veilmine.anonymize(table, tmp_path / "out.csv", mask="children") for _ in "12")
    assert np.nansum(one.columns()["children"]) != np.nansum(other.columns()["children"])
    assert np.isnan(one.columns()["children"]).sum() == 200
    assert one.masking.columns[0].recovered < 400


def recovered_by_bayes(written, numbers):
    """The share that somebody gets right who knows the noise and how common each number is."""
    values, counts = np.unique(numbers, return_counts=True)
    spread, right = written.masking.columns[0].noise * np.std(numbers), 0
    for row, masked in oracle.rows_of(written.columns()):
        share = math.sqrt(masked / 2) if masked <= 0.5 else 1 - math.sqrt((1 - masked) / 2)
        offsets = (values[0] + share * np.ptp(values) - values) / spread
        chances = {0: ndtr(offsets), 1: ndtr(-offsets)}.get(masked, np.exp(-(offsets**2) / 2))
        right += values[np.argmax(counts * chances)] == numbers[int(row)]
    return right / len(numbers)


@pytest.mark.parametrize(
    "draw",
    [
        lambda chance: 17 + chance.gamma(3, 7, 4000).astype(int),
        lambda chance: chance.poisson(1.2, 4000),
        lambda chance: chance.integers(2, size=4000),
        lambda chance: chance.choice([10, 11, 12, 500, 501, 9000], 4000),
        lambda chance: chance.lognormal(10, 1, 4000).round(-3),
    ],
    ids=["ages", "children", "a flag", "clusters", "pay"],
)
def test_by_default_the_best_attack_is_near_guessing(draw):
    numbers = draw(np.random.default_rng(0))
    release = veilmine.anonymize({"id": range(4000), "x": numbers}, mask="x", keep="id")
    guess, best = max(Counter(numbers).values()) / 4000, release.masking.columns[0].best_share
    assert guess < best <= min(1.5 * guess, guess + 0.05)
    assert recovered_by_bayes(release, numbers) == pytest.approx(best, abs=5 * (best / 4000) ** 0.5)


def test_the_noise_of_rows_that_an_id_links_cannot_be_averaged():
    table = {"user_id": list(range(50)) * 4, "age": list(range(20, 70)) * 4}
    linked = veilmine.anonymize(table, mask="age", keep="user_id", noise=0.01).columns()
    assert len(set(oracle.rows_of(linked))) == 50
    assert len(set(veilmine.anonymize(table, mask="age", noise=0.01).columns()["age"])) > 150


def test_clusters_survive_a_little_noise_and_not_a_lot():
    assert masking.agreement(np.array([0, 0, 1, 1, 2]), np.array([2, 2, 0, 1, 1])) == 0.8
    table = {"pay": [centre + step for centre in (0, 500, 1000) for step in range(50)]}
    assert veilmine.anonymize(table, mask="pay", noise=0.05).masking.agreement == 1
    loud = veilmine.anonymize(table, mask="pay", noise=20).masking
    assert loud.agreement < 0.6 < loud.agreement_without_noise


def test_noise_does_not_pass_for_diversity():
    table = {"id": list(range(40)), "age": list(range(40)), "pay": [10] * 20 + [90] * 20}
    request = {"quasi": "age", "sensitive": "pay", "mask": "pay", "keep": "id", "k": 4}
    written = veilmine.anonymize(table, **request).columns()
    for rows in oracle.classes(written, ["age"], "id"):
        assert {table["pay"][int(row)] for row in rows} == {10, 90}
    assert max(written["pay"]) <= 1


def fake_ratio(written, groups):
    offered = set()
    for rows in oracle.classes({**written, "row": range(300)}, ["bucket"], "row"):
        parts = [
            {tuple(written[title][row] for title in group) for row in rows} for group in groups
        ]
        offered |= set(itertools.product(*parts))
    originals = set(zip(*(oracle.rows_of(PEOPLE, group) for group in groups), strict=True))
    assert originals <= offered
    return len(offered - originals) / len(originals)


@pytest.mark.parametrize(
    ("form", "slices", "groups"),
    [
        ("bucketized", [], [("town", "zip", "job")]),
        ("sliced", ["town, job"], [("town", "job"), ("zip",)]),
        ("sliced", ["town", "zip"], [("town",), ("zip",), ("job",)]),
    ],
)
def test_buckets_keep_each_group_and_cut_the_links(tmp_path, monkeypatch, form, slices, groups):
    request = {"quasi": "town,zip,job", "sensitive": "illness", "keep": "id", "k": 6, "l": 3}
    release = veilmine.anonymize(PEOPLE, tmp_path / "out.csv", **request, form=form, slices=slices)
    written, every = release.columns(), [*groups, ("id", "illness")]
    assert list(release.buckets.groups) == every
    for group in every:
        assert Counter(oracle.rows_of(written, group)) == Counter(oracle.rows_of(PEOPLE, group))
    for titles in (groups[-1] + every[-1], *[sum(groups, ())] * (form == "sliced")):
        assert set(oracle.rows_of(written, titles)) != set(oracle.rows_of(PEOPLE, titles))
    classes = oracle.classes(written, ["bucket"], "illness")
    assert all(oracle.meets(some, PEOPLE["illness"], k=6, l=3) for some in classes)
    ratios = fake_ratio(written, groups), fake_ratio(written, every)
    assert (release.buckets.fake_ratio, release.buckets.fake_row_ratio) == pytest.approx(ratios)

    monkeypatch.setattr(forms, "LISTED_COMBINATIONS", 0)
    estimate = veilmine.anonymize(PEOPLE, **request, form=form, slices=slices).buckets
    assert (estimate.fake_ratio, estimate.fake_row_ratio) == pytest.approx(ratios, rel=0.1)


def test_slicing_keeps_associated_columns_together():
    table = {**PEOPLE, "bucket": [town + "shire" for town in PEOPLE["town"]]}
    release = veilmine.anonymize(table, quasi="age,town,job,pay,bucket", form="sliced")
    assert release.buckets.groups[0] == ("town", "bucket")
    assert release.buckets.column == "bucket number"
