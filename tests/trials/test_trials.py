"""The trials that need no privileges, in small. `python -m tests.trials` runs them in full."""

from tests.trials import crowd, faults, garbage
from tests.trials.faults import Case


def test_a_crowd_gets_exact_results(tmp_path):
    assert len(crowd.run(tmp_path, print, clients=8, jobs=16)) == 2


def test_jobs_survive_faults_in_mid_stream(tmp_path):
    chosen = [
        Case("connection cut", "uploading", "blind"),
        Case("connection cut", "downloading", "blind"),
        Case("provider killed", "downloading", "blind"),
    ]
    outcomes = faults.run(tmp_path, print, chosen, lanes=1)
    assert outcomes == {("connection cut", "exact"): 2, ("provider killed", "exact"): 1}


def test_garbage_is_refused(tmp_path):
    answers = garbage.run(tmp_path, print, messages=1000)
    assert answers["outside", "DATA_LOSS"] > 100
    assert answers["inside the seal", "ProtocolError"] > 30
