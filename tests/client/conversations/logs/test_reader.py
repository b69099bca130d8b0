"""What is no log, or too much of one, whatever its kind."""

import gzip
import json

import pytest

from tests.support.service_logs import line, visits, written
from veilmine import InputError, LimitError, ServiceLogs
from veilmine.conversations import limits


@pytest.mark.parametrize(
    ("content", "error", "phrase"),
    [
        (b"", InputError, "no calls"),
        (b"pc 10.0.0.1,pay\npc 10.0.0.2,pay\n", InputError, "not an access log"),
        (b"10.0.0.1,pay\n10.0.0.2,pay\n", InputError, "columns={'service': 'NUMBER'}"),
        (b"client,service\n10.0.0.1,pay\n", InputError, "no time column"),
        (gzip.compress(line("10.0.0.1", 0, "/").encode())[:-6], InputError, "gzip, but damaged"),
        (
            json.dumps({"resourceSpans": [{"scopeSpans": []}]}, indent=1)[:-9].encode(),
            InputError,
            "not valid JSON",
        ),
        (b'{"resourceSpans": [7]}', InputError, "not laid out"),
        (b"[" * 100_000, LimitError, "nested too deeply"),
        (line("10.0.0.1", 0, "/").encode() + b"x" * 2**21, LimitError, "line of more than"),
    ],
    ids=range(9),
)
def test_what_is_no_log_is_refused_without_quoting_it(tmp_path, content, error, phrase):
    (tmp_path / "log").write_bytes(content)
    with pytest.raises(error, match=phrase) as raised:
        ServiceLogs(tmp_path / "log").read()
    assert "10.0.0" not in str(raised.value)


@pytest.mark.parametrize("limit", ["MAX_CALLS", "MAX_SERVICES", "MAX_LOG_CHARACTERS"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(LimitError, match="more than 3 "):
        ServiceLogs(written(tmp_path / "access.log", visits("a b c", "a b", "a d"))).read()


def test_a_long_number_in_a_files_name_does_not_hang(tmp_path):
    name = f"pay-20260302-{'1' * 60}-a"
    log = written(tmp_path / f"{name}.log", visits("a"))
    assert ServiceLogs(log, service="file").read().services == (name,)
