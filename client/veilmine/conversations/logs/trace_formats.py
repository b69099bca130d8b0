"""Spans as Jaeger, Zipkin and OTLP write them in JSON. None stands for a malformed one."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from veilmine.conversations.logs.times import LATEST, UNKNOWN

_OTLP_KINDS: dict[object, str] = {2: "server", 3: "client", 4: "producer", 5: "consumer"}
# What any value of the wrong shape raises on its way into a Span.
MISSHAPEN = (AttributeError, KeyError, TypeError, ValueError, OverflowError)


class Span(NamedTuple):
    trace: str
    span: str
    parent: str
    service: str
    operation: str
    kind: str
    peer: str
    time: int


Found = tuple[str, Span | None]


def spans_in(document: Any) -> Iterator[Found]:
    """Each span with the name of its format."""
    match document:
        case list():
            for part in document:
                yield from spans_in(part)
        case {"resourceSpans": list(resources)} | {"batches": list(resources)}:
            for resource in resources:
                service = _attributes(resource.get("resource", {})).get("service.name")
                scopes = resource.get("scopeSpans") or resource.get("instrumentationLibrarySpans")
                for scope in scopes or ():
                    for span in scope.get("spans") or ():
                        yield "OTLP", _tried(partial(_otlp, span, service))
        case {"data": dict() | list() as inner} | {"result": dict() as inner}:
            yield from spans_in(inner)
        case {"spans": list(spans)}:
            for span in spans:
                yield "Jaeger", _tried(partial(_jaeger, span, document.get("processes")))
        case {"traceId": _}:
            yield "Zipkin", _tried(partial(_zipkin, document))
        case _:
            yield "", None


def _tried(read: Callable[[], Span]) -> Span | None:
    try:
        span = read()
    except MISSHAPEN:
        return None
    is_text = all(isinstance(cell, str) for cell in span[:-1])
    return span if is_text and span.trace and span.span and span.service else None


def _otlp(span: Any, service: str) -> Span:
    kind = span.get("kind") or ""
    return Span(
        span["traceId"],
        span["spanId"],
        span.get("parentSpanId") or "",
        service,
        span.get("name") or "",
        _OTLP_KINDS.get(kind) or str(kind).removeprefix("SPAN_KIND_").lower(),
        _attributes(span).get("peer.service") or "",
        _time(span.get("startTimeUnixNano"), 1),
    )


def _attributes(holder: Any) -> Any:
    pairs = holder.get("attributes") or ()
    return {pair["key"]: (pair.get("value") or {}).get("stringValue") for pair in pairs}


def _jaeger(span: Any, processes: Any) -> Span:
    tags = {tag["key"]: tag.get("value") for tag in span.get("tags") or ()}
    trace = span["traceID"]
    parents = [each for each in span.get("references") or () if each.get("traceID", trace) == trace]
    parents.sort(key=lambda reference: reference.get("refType") != "CHILD_OF")
    return Span(
        trace,
        span["spanID"],
        parents[0]["spanID"] if parents else span.get("parentSpanID") or "",
        (span.get("process") or processes[span["processID"]])["serviceName"],
        span.get("operationName") or "",
        tags.get("span.kind") or "",
        tags.get("peer.service") or "",
        _time(span.get("startTime"), 1000),
    )


def _zipkin(span: Any) -> Span:
    return Span(
        span["traceId"],
        span["id"],
        span.get("parentId") or "",
        span["localEndpoint"]["serviceName"],
        span.get("name") or "",
        "server" if span.get("shared") else (span.get("kind") or "").lower(),
        (span.get("remoteEndpoint") or {}).get("serviceName") or "",
        _time(span.get("timestamp"), 1000),
    )


def _time(value: Any, unit: int) -> int:
    time = int(value or 0) * unit
    return time if 0 < time < LATEST else UNKNOWN
