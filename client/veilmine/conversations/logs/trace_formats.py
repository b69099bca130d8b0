"""Spans as Jaeger, Zipkin and OTLP write them in JSON. None stands for a malformed one."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from veilmine.conversations.logs.naming import host_of
from veilmine.conversations.logs.times import LATEST, UNKNOWN

_OTLP_KINDS: dict[object, str] = {2: "server", 3: "client", 4: "producer", 5: "consumer"}
# What any value of the wrong shape raises on its way into a Span.
MISSHAPEN = (AttributeError, KeyError, TypeError, ValueError, OverflowError)


# OpenTelemetry's attributes, each before the older names that it replaces.
_PEER = ("service.peer.name", "peer.service")
_SYSTEM = ("db.system.name", "db.system", "db.type", "messaging.system")
_HOST = ("server.address", "net.peer.name", "peer.hostname")
_URL = ("url.full", "http.url")
_USER = ("user.id", "enduser.id", "user.name", "user.email")
NEEDED_TAGS = frozenset(("service.name", "span.kind", *_PEER, *_SYSTEM, *_HOST, *_URL, *_USER))


class Span(NamedTuple):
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
    is_text = all(isinstance(cell, str) for cell in itertools.chain(span[:-2], *span.links))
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
        *_described(_attributes(span)),
        _time(span.get("startTimeUnixNano"), 1),
        tuple(
            (link.get("traceId") or "", link.get("spanId") or "")
            for link in span.get("links") or ()
        ),
    )


def _attributes(holder: Any) -> Any:
    pairs = holder.get("attributes") or ()
    return {pair["key"]: (pair.get("value") or {}).get("stringValue") for pair in pairs}


def _described(tags: Any) -> tuple[str, str, str, str]:
    """The peer, its system, its host, and the user."""
    if NEEDED_TAGS.isdisjoint(tags):
        return "", "", "", ""
    peer, system, host, url, user = (
        str(next(filter(None, map(tags.get, names)), ""))
        for names in (_PEER, _SYSTEM, _HOST, _URL, _USER)
    )
    return peer, system, host or host_of(url), user


def _jaeger(span: Any, processes: Any) -> Span:
    tags = {tag["key"]: tag.get("value") for tag in span.get("tags") or ()}
    trace = span["traceID"]
    references = sorted(span.get("references") or (), key=lambda r: r.get("refType") != "CHILD_OF")
    links = [(each.get("traceID", trace), each["spanID"]) for each in references]
    own = (other for linked, other in links if linked == trace)
    parent = next(own, span.get("parentSpanID") or "")
    return Span(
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


def _zipkin(span: Any) -> Span:
    peer, system, host, user = _described(span.get("tags") or {})
    return Span(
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


def _time(value: Any, unit: int) -> int:
    time = int(value or 0) * unit
    return time if 0 < time < LATEST else UNKNOWN
