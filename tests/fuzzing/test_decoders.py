"""Each decoder takes its input or refuses it cleanly. `python -m tests.fuzzing` looks harder."""

import random
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzzing.damage import damaged, serialised
from tests.fuzzing.targets import TARGETS
from veilmine import VeilmineError

pytestmark = pytest.mark.parametrize("name", TARGETS)


def test_the_valid_input_passes_and_some_damaged_ones_do_not(name):
    target, chance, refused = TARGETS[name](), random.Random(1), 0
    target.feed(serialised(target.valid))
    for _ in range(300):
        try:
            target.feed(damaged(target.valid, chance))
        except VeilmineError:
            refused += 1
    assert refused


@settings(max_examples=100)
@given(data=st.data())
def test_any_bytes_are_taken_or_refused_in_so_many_words(name, data):
    target = TARGETS[name]()
    known = st.sampled_from(serialised(target.valid))
    spliced = st.builds(
        lambda part, at, patch: part[:at] + patch + part[at + len(patch) :],
        known,
        st.integers(0, 200),
        st.binary(max_size=8),
    )
    parts = data.draw(st.lists(known | spliced | st.binary(max_size=64), max_size=4))
    with suppress(VeilmineError):
        target.feed(parts)
