"""A long document is read a trace at a time, and gives what it would give whole."""

import json

import pytest

import veilmine
from veilmine.conversations.logs import opening, traces


def trace(number):
    spans = [
        {"traceID": f"t{number}", "spanID": f"s{at}", "parentSpanID": f"s{at - 1}" * bool(at)}
        | {"startTime": 10**15 + at, "process": {"serviceName": f"svc{(number + at) % 4}"}}
        for at in range(3)
    ]
    return {"spans": spans}


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("wrap", [list, lambda each: {"data": each, "total": 12345, "x": [{}]}])
def test_a_long_document_gives_the_same_calls(tmp_path, monkeypatch, indent, wrap):
    text = json.dumps(wrap(list(map(trace, range(20)))), indent=indent)
    (path := tmp_path / "traces.json").write_text(
        text + f"\n{json.dumps(trace(99))}" * (not indent)
    )
    whole = veilmine.ServiceLogs(path).read()
    monkeypatch.setattr(traces, "_PARSED_WHOLE", 99)
    monkeypatch.setattr(opening, "_BLOCK_BYTES", 61)
    monkeypatch.setattr(traces, "_short_documents", None)
    streamed = veilmine.ServiceLogs(path).read()
    assert streamed.notes == whole.notes
    assert streamed.calls.service.tolist() == whole.calls.service.tolist() != []
    path.write_text(text[:-1])
    with pytest.raises(veilmine.InputError, match=f"at line {text.count(chr(10)) + 1}"):
        veilmine.ServiceLogs(path).read()
