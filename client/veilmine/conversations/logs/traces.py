"""Reading traces in the JSON of Jaeger, Zipkin and OTLP: one document, or one on each line."""

import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from veilmine.conversations import limits
from veilmine.conversations.logs.json_list import JsonList
from veilmine.conversations.logs.naming import endpoint, host_of, split_operation
from veilmine.conversations.logs.opening import whole_lines
from veilmine.conversations.logs.records import LogRecords, coded
from veilmine.conversations.logs.spans import fingerprints, plain_id
from veilmine.conversations.logs.times import LATEST, UNKNOWN
from veilmine_common.errors import InputError, LimitError

_OTLP_KINDS: dict[object, str] = {2: "server", 3: "client", 4: "producer", 5: "consumer"}
# What any value of the wrong shape raises on its way into a span.
_SHAPE_ERRORS = (AttributeError, KeyError, TypeError, ValueError, OverflowError)

# OpenTelemetry's attributes, each before the older names that it replaces.
_PEER = ("service.peer.name", "peer.service")
_SYSTEM = ("db.system.name", "db.system", "db.type", "messaging.system")
_HOST = ("server.address", "net.peer.name", "peer.hostname")
_URL = ("url.full", "http.url")
_USER = ("user.id", "enduser.id", "user.name", "user.email")
_NEEDED_TAGS = frozenset(("service.name", "span.kind", *_PEER, *_SYSTEM, *_HOST, *_URL, *_USER))

# Most of a trace's size is in these, and nothing in them is needed.
_BULKY = ("logs", "events", "annotations", "warnings")
_UNNEEDED_TAG = {"key": ""}
_TRACE_KEY = re.compile(r'"(?:resourceSpans|batches|spans|localEndpoint)"\s*:|\A\s*\{\s*"data"')
_HEAD = 2**12
_BATCH = 2**14
# Parsed whole, a document takes several times its size.
_PARSED_WHOLE = 2**24
_LONG_LIST = re.compile(r'\s*(?:\{\s*"(data|resourceSpans|batches)"\s*:\s*)?\[')


class _Span(NamedTuple):
    """A span is one piece of work in a trace, in the same form from every format."""

    trace: str
    span: str
    parent: str
    service: str
    operation: str
    kind: str
    # The other side: its name, or the kind of database or broker that it is, and its host.
    peer: str
    system: str
    host: str
    user: str
    time: int
    # The trace and the id of each span that it follows from, beside its parent.
    links: tuple[tuple[str, str], ...] = ()


def is_trace_file(head: str) -> bool:
    """Say whether a file starts as JSON, unless as lines of flat records, which are a table."""
    if re.search(r"^[ \t]*[\[{]", head[:_HEAD], re.MULTILINE) and _TRACE_KEY.search(head):
        return True
    return bool(re.match(r"\s*(?:\[\s*[\[\]{]|\{\s*[\n}])", head))


def read_traces(blocks: Iterable[str], path: Path, file: int, records: LogRecords) -> str:
    """Add the spans of a file to the records, and name its format."""
    spans = _spans(blocks, path, records)
    found = ""
    try:
        while batch := list(itertools.islice(spans, _BATCH)):
            found = batch[0][0]
            _add([span for _, span in batch], file, records)
    except RecursionError:
        raise LimitError(f"{path} is nested too deeply. Check that it holds traces.") from None
    except _SHAPE_ERRORS:
        raise InputError(f"{path} is not laid out as OTLP says. Export it again.") from None
    if found:
        records.time_reader.saw_zoned_time(path)
    return f"{found or 'JSON'} trace"


def span_name(service: str, operation: str, records: LogRecords) -> str:
    """Name a span's service, with its operation if the owner asked for that."""
    if not (records.by_operation and service.strip()):
        return service
    parts = split_operation(endpoint(operation, records.depth))
    return records.name(parts._replace(label=f"{service} {parts.label}"))


def _spans(blocks: Iterable[str], path: Path, records: LogRecords) -> Iterator[tuple[str, _Span]]:
    read, malformed = 0, records.malformed
    for line, document in _documents(blocks, path):
        for number, (kind, span) in enumerate(_spans_in(document), 1):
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
    """Yield each document after its line, or after 0 if it is the whole file."""
    blocks, top, size = iter(blocks), [], 0
    while size <= _PARSED_WHOLE and (block := next(blocks, None)) is not None:
        top.append(block)
        size += len(block)
    if size > _PARSED_WHOLE and (opening := _LONG_LIST.match(text := "".join(top))):
        first_line, newline, _ = text.lstrip().partition("\n")
        if not newline or first_line.rstrip().endswith(("[", "{")):
            yield from _long_document(JsonList(text, opening.end(), blocks, path), opening[1], path)
            return
    yield from _short_documents(itertools.chain(top, blocks), path)


def _long_document(parts: JsonList, key: str | None, path: Path) -> Iterator[tuple[int, Any]]:
    """Yield a document whose list is parsed a trace at a time, then any others on later lines."""
    elements = parts.elements(_slimmed, is_in_object=key is not None)
    yield 0, elements if key in (None, "data") else ({key: [each]} for each in elements)
    pieces = whole_lines(parts.rest(), path, limits.MAX_JSON_CHARACTERS)
    lines = (line for piece in pieces for line in piece.split("\n"))
    for number, line in enumerate(lines, parts.line):
        if line.strip():
            yield number, _parsed(line)


def _short_documents(blocks: Iterable[str], path: Path) -> Iterator[tuple[int, Any]]:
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
    """Drop what is not needed from an object as it is parsed, which saves most of the memory."""
    # Zipkin's tags are one object, which may have a tag called "key".
    if "key" in value and value.keys() <= {"key", "type", "value"}:
        return value if str(value["key"]) in _NEEDED_TAGS else _UNNEEDED_TAG
    for key in _BULKY:
        value.pop(key, None)
    if isinstance(tags := value.get("tags"), dict):
        value["tags"] = {key: tags[key] for key in _NEEDED_TAGS.intersection(tags)}
    return value


def _spans_in(document: Any) -> Iterator[tuple[str, _Span | None]]:
    """Yield each span after the name of its format. None stands for a malformed one."""
    match document:
        case list() | Iterator():
            for part in document:
                yield from _spans_in(part)
        case {"resourceSpans": list(resources)} | {"batches": list(resources)}:
            for resource in resources:
                service = _attributes(resource.get("resource", {})).get("service.name")
                scopes = resource.get("scopeSpans") or resource.get("instrumentationLibrarySpans")
                for scope in scopes or ():
                    for span in scope.get("spans") or ():
                        yield "OTLP", _or_none(partial(_otlp, span, service))
        case {"data": dict() | list() as inner} | {"result": dict() as inner}:
            yield from _spans_in(inner)
        case {"spans": list(spans)}:
            for span in spans:
                yield "Jaeger", _or_none(partial(_jaeger, span, document.get("processes")))
        case {"traceId": _}:
            yield "Zipkin", _or_none(partial(_zipkin, document))
        case _:
            yield "", None


def _or_none(read: Callable[[], _Span]) -> _Span | None:
    try:
        span = read()
    except _SHAPE_ERRORS:
        return None
    is_text = all(isinstance(cell, str) for cell in itertools.chain(span[:-2], *span.links))
    return span if is_text and span.trace and span.span and span.service else None


def _otlp(span: Any, service: str) -> _Span:
    kind = span.get("kind") or ""
    return _Span(
        span["traceId"],
        span["spanId"],
        span.get("parentSpanId") or "",
        service,
        span.get("name") or "",
        _OTLP_KINDS.get(kind) or str(kind).removeprefix("SPAN_KIND_").lower(),
        *_described(_attributes(span)),
        _time(span.get("startTimeUnixNano"), 1),
        tuple(
            (link.get("traceId") or "", link.get("spanId") or "")
            for link in span.get("links") or ()
        ),
    )


def _jaeger(span: Any, processes: Any) -> _Span:
    tags = {tag["key"]: tag.get("value") for tag in span.get("tags") or ()}
    trace = span["traceID"]
    references = sorted(span.get("references") or (), key=lambda r: r.get("refType") != "CHILD_OF")
    links = [(each.get("traceID", trace), each["spanID"]) for each in references]
    own = (other for linked, other in links if linked == trace)
    parent = next(own, span.get("parentSpanID") or "")
    return _Span(
        trace,
        span["spanID"],
        parent,
        (span.get("process") or processes[span["processID"]])["serviceName"],
        span.get("operationName") or "",
        tags.get("span.kind") or "",
        *_described(tags),
        _time(span.get("startTime"), 1000),
        tuple(link for link in links if link != (trace, parent)),
    )


def _zipkin(span: Any) -> _Span:
    peer, system, host, user = _described(span.get("tags") or {})
    return _Span(
        span["traceId"],
        span["id"],
        span.get("parentId") or "",
        span["localEndpoint"]["serviceName"],
        span.get("name") or "",
        "server" if span.get("shared") else (span.get("kind") or "").lower(),
        (span.get("remoteEndpoint") or {}).get("serviceName") or peer,
        system,
        host,
        user,
        _time(span.get("timestamp"), 1000),
    )


def _attributes(holder: Any) -> Any:
    pairs = holder.get("attributes") or ()
    return {pair["key"]: (pair.get("value") or {}).get("stringValue") for pair in pairs}


def _described(tags: Any) -> tuple[str, str, str, str]:
    """Pick the peer, its system, its host and the user from the tags."""
    if _NEEDED_TAGS.isdisjoint(tags):
        return "", "", "", ""
    peer, system, host, url, user = (
        str(next(filter(None, map(tags.get, names)), ""))
        for names in (_PEER, _SYSTEM, _HOST, _URL, _USER)
    )
    return peer, system, host or host_of(url), user


def _time(value: Any, unit: int) -> int:
    time = int(value or 0) * unit
    return time if 0 < time < LATEST else UNKNOWN


def _add(spans: list[_Span], file: int, records: LogRecords) -> None:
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


def _other_side(span: _Span) -> tuple[str, str, str]:
    """Give who sent the call, or else whom it went to and at which host."""
    if span.kind in ("server", "consumer"):
        return span.peer, "", ""
    if span.peer:
        return "", span.peer, ""
    # On a span of no kind, a host alone may be the service's own.
    is_sent = span.system or span.kind in ("client", "producer")
    return "", span.system, span.host if is_sent else ""
