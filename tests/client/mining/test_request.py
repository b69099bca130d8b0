"""The keywords that `mine` and `submit` share."""

from dataclasses import fields

import pytest

import veilmine
from tests.support.oracle import PAPER_BASKETS
from veilmine.mining.request import MiningOptions


def test_every_reading_option_is_a_keyword():
    for_reading = {field.name for field in fields(veilmine.SalesFile)} - {"path", "keep", "details"}
    assert for_reading <= MiningOptions.__optional_keys__


@pytest.mark.parametrize("function", [veilmine.mine, veilmine.submit])
def test_a_misspelt_keyword_is_refused(provider, function):
    with pytest.raises(TypeError, match="min_suport"):
        function(PAPER_BASKETS, provider=provider.invite, min_suport="1%")


def test_both_ways_give_a_result_that_saves_the_same_even_when_filtered(provider, tmp_path):
    options = {"provider": provider.invite, "privacy": "symbols", "min_count": 2}
    veilmine.mine(PAPER_BASKETS, **options).filter(right="milk").save(tmp_path / "mined.csv")
    job = veilmine.submit(PAPER_BASKETS, **options).through(provider.invite)
    job.fetch().filter(right="milk").save(tmp_path / "fetched.csv")
    assert veilmine.read_rules(tmp_path / "mined.csv")
    assert (tmp_path / "mined.csv").read_bytes() == (tmp_path / "fetched.csv").read_bytes()
