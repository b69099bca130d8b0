"""Files of traces in JSON: one document, or one on each line."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from veilmine.conversations import limits
from veilmine.conversations.logs.naming import endpoint, split_operation
from veilmine.conversations.logs.opening import whole_lines
from veilmine.conversations.logs.parents import fingerprints, plain_id
from veilmine.conversations.logs.records import Records, coded
from veilmine.conversations.logs.trace_formats import MISSHAPEN, NEEDED_TAGS, Span, spans_in
from veilmine_common.errors import InputError, LimitError

# Most of a trace's size is in these, and nothing in them is needed.
_BULKY = ("logs", "events", "annotations", "warnings")
_UNNEEDED_TAG = {"key": ""}
_TRACE_KEY = re.compile(r'"(?:resourceSpans|batches|spans|localEndpoint)"\s*:|\A\s*\{\s*"data"')
_HEAD = 2**12
_BATCH = 2**14


def is_traces(head: str) -> bool:
    """JSON, unless it is lines of flat records, which are a table."""
    if re.search(r"^[ \t]*[\[{]", head[:_HEAD], re.MULTILINE) and _TRACE_KEY.search(head):
        return True
    return bool(re.match(r"\s*(?:\[\s*[\[\]{]|\{\s*[\n}])", head))


def read_traces(blocks: Iterable[str], path: Path, file: int, records: Records) -> str:
    """Returns the name of the format."""
    spans = _spans(blocks, path, records)
    found = ""
    try:
        while batch := list(itertools.islice(spans, _BATCH)):
            found = batch[0][0]
            _add([span for _, span in batch], file, records)
    except RecursionError:
        raise LimitError(f"{path} is nested too deeply. Check that it holds traces.") from None
    except MISSHAPEN:
        raise InputError(f"{path} is not laid out as OTLP says. Export it again.") from None
    if found:
        records.clock.saw_zoned_time(path)
    return f"{found or 'JSON'} trace"


def _spans(blocks: Iterable[str], path: Path, records: Records) -> Iterator[tuple[str, Span]]:
    read, malformed = 0, records.malformed
    for line, document in _documents(blocks, path):
        for number, (kind, span) in enumerate(spans_in(document), 1):
            if span:
                read += 1
                yield kind, span
            else:
                records.report_malformed(path, "line" if line else "span", [line or number])
    if not read and records.malformed > malformed:
        raise InputError(
            f"{path} is JSON, but has no span with ids and a service. "
            "Give Jaeger, Zipkin (version 2) or OTLP traces, or export the calls as CSV."
        )


def _documents(blocks: Iterable[str], path: Path) -> Iterator[tuple[int, Any]]:
    """Each with its line, or with 0 if it is the whole file."""
    pieces = whole_lines(blocks, path, limits.MAX_JSON_CHARACTERS)
    head = list(itertools.islice(pieces, 2))
    # The first line of a log may have been cut by its rotation.
    first, second, *_ = [*"\n".join(head).strip().split("\n", 2), ""]
    is_opening = not first.strip("[{ ") or first.rstrip().endswith("[")
    if second and (_parsed(first) is not None or (not is_opening and _parsed(second))):
        lines = (line for piece in itertools.chain(head, pieces) for line in piece.split("\n"))
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield number, _parsed(line)
        return
    del first, second, _
    size = sum(map(len, head))
    for piece in pieces:
        head.append(piece)
        if (size := size + len(piece)) > limits.MAX_JSON_CHARACTERS:
            raise LimitError(
                f"{path} is one document of more than {limits.MAX_JSON_CHARACTERS:,} characters. "
                "Export it in several files, or with one trace on each line."
            )
    text = "\n".join(head)
    head.clear()
    try:
        document = json.loads(text, object_hook=_slimmed)
    except ValueError as error:
        place = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{path} is not valid JSON{place}. Export it again, whole.") from None
    del text
    yield 0, document


def _parsed(line: str) -> Any:
    try:
        document = json.loads(line, object_hook=_slimmed)
    except ValueError:
        return None
    return document if isinstance(document, dict | list) else None


def _slimmed(value: dict[str, Any]) -> dict[str, Any]:
    # Zipkin's tags are one object, which may have a tag called "key".
    if "key" in value and value.keys() <= {"key", "type", "value"}:
        return value if str(value["key"]) in NEEDED_TAGS else _UNNEEDED_TAG
    for key in _BULKY:
        value.pop(key, None)
    if isinstance(tags := value.get("tags"), dict):
        value["tags"] = {key: tags[key] for key in NEEDED_TAGS.intersection(tags)}
    return value


def span_name(service: str, operation: str, records: Records) -> str:
    if not (records.by_operation and service.strip()):
        return service
    parts = split_operation(endpoint(operation, records.depth))
    return records.name(parts._replace(label=f"{service} {parts.label}"))


def _add(spans: list[Span], file: int, records: Records) -> None:
    links = [
        (row, *link) for row, span in enumerate(spans, len(records.spans)) for link in span.links
    ]
    records.links.add(
        file,
        np.zeros(len(links), np.int64),
        np.array([row for row, _, _ in links], np.int64),
        fingerprints(span for _, _, span in links),
        trace=coded(plain_id(trace) for _, trace, _ in links),
    )
    senders, peers, hosts = zip(*map(_other_side, spans), strict=True)
    records.spans.add(
        file,
        np.array([span.time for span in spans]),
        fingerprints(span.span for span in spans),
        fingerprints(span.parent for span in spans),
        trace=coded(plain_id(span.trace) for span in spans),
        service=coded(span_name(span.service, span.operation, records) for span in spans),
        server=coded("yes" if span.kind == "server" else "" for span in spans),
        sender=coded(senders),
        peer=coded(peers),
        host=coded(hosts),
        user=coded(span.user for span in spans),
    )


def _other_side(span: Span) -> tuple[str, str, str]:
    """Who sent the call, or else whom it went to and at which host."""
    if span.kind in ("server", "consumer"):
        return span.peer, "", ""
    if span.peer:
        return "", span.peer, ""
    # On a span of no kind, a host alone may be the service's own.
    is_sent = span.system or span.kind in ("client", "producer")
    return "", span.system, span.host if is_sent else ""
