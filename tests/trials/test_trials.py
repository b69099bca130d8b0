"""The trials that need no privileges, in small. `python -m tests.trials` runs them in full."""

import pytest

from tests.trials import crowd, faults, garbage
from tests.trials.episodes import REFUSED, REPEATED, WENT_ON, Episode, faulty_provider


def test_a_crowd_gets_exact_results(tmp_path):
    assert len(crowd.run(tmp_path, print, clients=8, jobs=16)) == 2


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    with faulty_provider(tmp_path_factory.mktemp("faults") / "provider") as both:
        yield both


@pytest.mark.parametrize(
    ("work", "outcomes"),
    [
        (
            "blind",
            {"connection cut": WENT_ON, "wrong clock": WENT_ON, "provider killed": WENT_ON},
        ),
        (
            "detached",
            {
                "worker killed": WENT_ON,
                "job's record damaged": REFUSED,
                "state lost, restored afresh": REFUSED,
            },
        ),
        (
            "group",
            {
                "slow link": WENT_ON,
                "client killed with a draft open": REPEATED,
                "provider's disk full": WENT_ON,
                "client interrupted": REPEATED,
                "owner's disk full": REFUSED,
                "wrong clock": WENT_ON,
                "database damaged, restored": WENT_ON,
            },
        ),
    ],
    ids=["blind", "detached", "group"],
)
def test_work_survives_one_fault_after_another(faulty, tmp_path, work, outcomes):
    episode = Episode(*faulty, tmp_path / work, len(work), work, faults.in_order(*outcomes))
    episode.play()
    delivered = {each.kind: each.outcome for each in episode.faults if each.is_delivered}
    assert delivered.items() <= outcomes.items()
    # A full disk is mended when any command ends, which can be before a member has met it.
    assert outcomes.keys() - delivered.keys() <= {"provider's disk full"}


def test_garbage_is_refused(tmp_path):
    answers = garbage.run(tmp_path, print, messages=1000)
    assert answers["outside", "DATA_LOSS"] > 100
    assert answers["inside the seal", "ProtocolError"] > 30
