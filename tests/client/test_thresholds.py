from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilmine import InputError
from veilmine.thresholds import Support, parse_confidence
from veilmine_common.protocol.limits import MAX_DENOMINATOR


@pytest.mark.parametrize(
    "share",
    [
        "7%",
        "7 %",
        "0.07",
        ".07",
        "0,07",
        "7e-2",
        "7/100",
        "6,5%",
        0.07,
        np.float64(0.07),
        Decimal("0.07"),
    ],
)
def test_seven_of_a_hundred_however_it_is_written(share):
    assert Support.parse(share, None).min_count(100) == 7


@pytest.mark.parametrize("share", ["5", 5, 2.5])
def test_a_count_given_as_support_names_both_parameters(share):
    with pytest.raises(InputError, match=rf"`min_support='{share}%'`.*`min_count="):
        Support.parse(share, None)


@pytest.mark.parametrize(
    "share",
    [
        "0",
        "0%",
        "-1%",
        "101%",
        "lots",
        "",
        "1/0",
        "nan",
        float("inf"),
        "1e999999999",
        "1,000",
        True,
    ],
)
def test_a_bad_support_is_refused(share):
    with pytest.raises(InputError, match="`min_support=`"):
        Support.parse(share, None)


@pytest.mark.parametrize("count", [0, -3, 2.5, "2", True])
def test_a_bad_count_is_refused(count):
    with pytest.raises(InputError, match="`min_count=`"):
        Support.parse(None, count)


def test_a_float_means_the_fraction_that_it_came_from():
    assert parse_confidence(5 / 6) == Fraction(5, 6)


@given(st.fractions(0, 1, max_denominator=10**6), st.sampled_from([-1, 1]))
def test_a_long_confidence_stays_on_its_side_of_every_ratio_of_counts(ratio, side):
    typed = min(max(ratio + side * Fraction(1, 10**20), 0), 1)
    sent = parse_confidence(typed)
    assert sent.denominator <= MAX_DENOMINATOR
    assert (ratio >= sent) == (ratio >= typed)
