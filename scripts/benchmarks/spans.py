"""The time and memory that one made-up Jaeger document takes to read and mine."""

import argparse
import json
import tempfile
from pathlib import Path

from helpers.timing import VEILMINE, timed

SPANS_IN_A_TRACE, SERVICES = 10, 40


def trace(number: int) -> dict[str, object]:
    trace_id = f"{number + 1:032x}"
    spans = [
        {
            "traceID": trace_id,
            "spanID": f"{at + 1:016x}",
            "operationName": "GET /orders",
            "references": [{"refType": "CHILD_OF", "traceID": trace_id, "spanID": f"{at:016x}"}][
                :at
            ],
            "startTime": 1_700_000_000_000_000 + 10_000 * number + at,
            "duration": 900,
            "tags": [{"key": "span.kind", "type": "string", "value": "server"}],
            "processID": f"p{at}",
        }
        for at in range(SPANS_IN_A_TRACE)
    ]
    names = (f"service-{(number + at) % SERVICES}" for at in range(SPANS_IN_A_TRACE))
    processes = {f"p{at}": {"serviceName": name} for at, name in enumerate(names)}
    return {"traceID": trace_id, "spans": spans, "processes": processes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spans", type=int, nargs="?", default=10**6)
    traces = range(parser.parse_args().spans // SPANS_IN_A_TRACE)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "traces.json")
        with path.open("w") as file:
            file.writelines(("," if at else '{"data":[') + json.dumps(trace(at)) for at in traces)
            file.write('],"errors":null}')
        run = timed(VEILMINE, "conversations", "mine", path)
        print(f"{path.stat().st_size / 1e6:,.0f} MB of JSON: {run}, {run.cpu_seconds:.1f} s CPU")


if __name__ == "__main__":
    main()
