"""Reading tables of calls or of spans.

Each column gets a role, such as time or service: from the owner, from its title, or in a table
without a header from its content. A table with a trace, a span and a parent is one of spans.
"""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from http import HTTPStatus

import numpy as np

from veilmine.conversations.logs.naming import (
    NameParts,
    endpoint,
    host_of,
    is_address,
    masked,
    plain_client,
    service_of_pod,
    split_operation,
)
from veilmine.conversations.logs.records import LogRecords, check_calls, coded
from veilmine.conversations.logs.spans import fingerprints, plain_id
from veilmine.conversations.logs.times import UNKNOWN, is_stamp
from veilmine.conversations.logs.traces import span_name
from veilmine.io.column import Coder, Column
from veilmine.io.formulas import unguard_formula
from veilmine.io.names import column_key, column_position, quoted
from veilmine.io.numbers import readings
from veilmine.io.table import TableStart, choose_start
from veilmine.io.text import Row, TextFile
from veilmine.parameters import parameters
from veilmine.sales.basket_ids import first_rounded
from veilmine.sales.layout import MISSING
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Mask

# Cells, as spreadsheets and data frames rewrite them.
_BLANKS = {*MISSING, "-", "na", "none"}
_FORMULA_ERROR = re.compile(r"#(?:DIV/0|VALUE|REF|NUM|NULL|SPILL)!|#NAME\?")
_WHOLE = re.compile(r"-?\d{1,20}[.,]00?|-?\d(?:[.,]\d{1,20})?e\+\d\d", re.IGNORECASE)

# Statuses, besides HTTP's phrases and gRPC's names.
_SUCCESSES = "ok success successful succeeded true yes unset done completed passed"
_FAILURES = "error err fail failed failure false no timeout timedout denied refused rejected"
_HTTP = re.compile(r"(?:http ?)?([1-5])(?:\d\d|xx)\b", re.IGNORECASE)

# For each role, its usual titles, the likeliest first.
_TITLES = {
    "time": "timetimestamp starttimeunixnano starttime timestamp @timestamp datetime time start "
    "startedat ts timelocal timeiso8601 eventtime requesttimestamp timestampms timems epoch "
    "createdat",
    "date": "date day",
    "service": "service servicename callee calleeservice destination destinationservice target "
    "targetservice to dst ipservice ipdestination app application",
    "pod": "podname pod k8spodname",
    "operation": "conceptname operation operationname spanname endpoint path uri url requesturi "
    "csuristem request api activity name",
    "client": "client clientip clientid clientaddress ip ipaddress ipclient remoteaddr remoteip "
    "remotehost sourceip srcip cip userid user username customerid customer",
    "user": "userid user username enduserid remoteuser csusername customerid customer",
    "caller": "caller callerservice sourceservice parentservice fromservice",
    "source": "source src from ipsource",
    "trace": "caseconceptname traceid trace correlationid conversationid sessionid session caseid",
    "span": "spanid span id",
    "parent": "parentspanid parentid parentspan parent",
    "peer": "servicepeername peerservice",
    "system": "dbsystemname dbsystem",
    "host": "serveraddress",
    "status": "status statuscode httpstatus scstatus responsecode result outcome success ok",
}
_KNOWN_TITLES = [title for titles in _TITLES.values() for title in titles.split()]
# In an event log as pm4py has it, any other column is an attribute, whatever its title.
_EVENT_ROLES = ("time", "operation", "trace")
_SPAN_ROLES = ("span", "parent", "peer", "system", "host")
# A table needs one role of each group.
_NEEDS = {
    "service": ("service", "pod", "operation"),
    "client": ("client", "trace", "caller", "source"),
    "time": ("time", "parent"),
}

_REQUEST = re.compile(r"(?:[A-Z]+ )?(?:/|https?://)\S*(?: HTTP/[\d.]+)?")
_STATUSES = {str(code.value) for code in HTTPStatus}
# Without a header, these roles are told by their cells.
_CONTENTS: dict[str, Callable[[str], object]] = {
    "time": is_stamp,
    "date": re.compile(r"\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{2,4}").fullmatch,
    "client": is_address,
    "operation": _REQUEST.fullmatch,
    "status": _STATUSES.__contains__,
}

# Up to this share of unknown statuses is damage. More is a way of writing them that is not known.
_DAMAGED = 0.01
_SAMPLE_ROWS = 200
_PATH_TITLES = ("endpoint", "path", "uri", "url", "requesturi", "csuristem", "request")
_ACTIVITY_TITLES = ("conceptname", "activity")


def read_call_table(
    sheets: list[TextFile], file: int, records: LogRecords, titles: Mapping[str, str]
) -> str:
    """Add the calls or the spans of a table to the records, and name its format."""
    sheets = [_without_cut_line(sheet, records) for sheet in sheets]
    start, titles = _find_start(sheets, titles)
    path, positions = start.file.path, _find_roles(start.header, titles, start.file.name)
    if not any(start.header):
        records.headerless.add(", ".join(f"{role}={at + 1}" for role, at in positions.items()))
    lines, is_whole, cells, ids = _columns(start, positions)
    records.encoding_notes += start.file.encoding_notes()
    blank = Column(np.zeros(len(lines), np.intc), [""])
    keys = {role: column_key(start.header[at]) for role, at in positions.items()}
    service = _services(cells, keys, blank, records)
    stamps = cells.pop("time", blank)
    if "date" in cells:
        both = zip(cells["date"].cells(), stamps.cells(), strict=True)
        stamps = coded(itertools.starmap(_stamp, both))
    times = np.array(records.time_reader.read(stamps.texts, path), np.int64)[stamps.codes]
    if "parent" not in positions and len(lines) > 1 and (times == UNKNOWN).all():
        raise InputError(
            f"No time in {start.file.name} can be read. Write them like 2026-03-02T12:00:05+01:00, "
            "or name their column with `columns={'time': 'TITLE'}`."
        )
    is_read = is_whole & service.where(bool)
    is_read &= cells["trace"].where(bool) if "parent" in positions else times != UNKNOWN
    records.report_malformed(path, "line", lines[~is_read].tolist())

    if "parent" in positions:
        trace, service = cells["trace"].at(is_read).mapped(plain_id), service.at(is_read)
        others = {role: each.at(is_read) for role, each in _about_spans(cells, blank).items()}
        records.spans.add(
            file, times[is_read], *ids[:, is_read], trace=trace, service=service, **others
        )
        return "span table"
    # Tracers write an id of zeros where there is no trace.
    trace = cells.get("trace", blank).mapped(lambda text: re.sub("^0{16,}$", "", text.lower()))
    kept = is_read
    if "status" in cells:
        # A trace shows that the call belonged to it, however it ended.
        judged = is_read & ~trace.where(bool)
        found = _outcomes(cells["status"], start.header[positions["status"]])
        failed, unknown = (rows & judged for rows in found)
        _refuse_unknown_statuses(lines, unknown, start.file.name)
        records.report_malformed(path, "line", lines[unknown].tolist())
        records.left_out["failed call"] += int(failed.sum())
        kept = is_read & ~failed & ~unknown
    records.calls.add(
        file,
        times[kept],
        service=service.at(kept),
        trace=trace.at(kept),
        client=cells.get("client", blank).at(kept).mapped(plain_client),
        **{role: cells[role].at(kept) for role in ("caller", "source", "user") if role in cells},
    )
    if keys.get("caller", "").endswith("service"):
        records.declared_services.update(cells["caller"].texts)
    return "call table"


def check_roles(given: Mapping[str, str]) -> None:
    """Refuse a role that does not exist."""
    for role in given:
        if role not in _TITLES:
            raise InputError(f"`columns=` {role} is no role. Use one of: {', '.join(_TITLES)}.")


def plain_cell(text: str) -> str:
    """Undo what a spreadsheet or a frame did to a cell.

    A frame writes 12 as 12.0 in a column with gaps, and NULL would be one busy client.
    """
    if ("." in text or "," in text or "+" in text) and _WHOLE.fullmatch(text):
        return next((str(int(number)) for number in readings(text)), text)
    if not text.isascii() and text.isdecimal():
        return unicodedata.normalize("NFKC", text)
    if text.startswith("#") and _FORMULA_ERROR.fullmatch(text):
        return ""
    return "" if len(text) < 5 and text.lower() in _BLANKS else text


def _without_cut_line(file: TextFile, records: LogRecords) -> TextFile:
    """Drop a last line that ends inside quotes, as in a log that is still being written."""

    def blocks() -> Iterator[bytes]:
        quotes = lines = 0
        for block in itertools.chain([file.utf8], file.rest or ()):
            quotes, lines = quotes + block.count(b'"'), lines + block.count(b"\n")
            whole = block.rfind(b"\n") + 1
            is_cut = lines and quotes % 2 and block.count(b'"', whole) % 2
            if is_cut:
                records.report_malformed(file.path, "line", [lines + 1])
            yield block[:whole] if is_cut else block

    checked = blocks()
    return replace(file, utf8=next(checked), rest=file.rest and checked)


def _find_start(
    sheets: list[TextFile], titles: Mapping[str, str]
) -> tuple[TableStart, Mapping[str, str]]:
    """Find where the rows start, and the columns that are named by title or by number."""
    start = choose_start(sheets, [*_KNOWN_TITLES, *titles.values()], None, has_header=True)
    is_titled = start.file.has_header or not all(map(str.isdecimal, titles.values()))
    if is_titled or _is_header(start.header, _sample(start)):
        return start, titles
    # A call may have drawn the choice away from a header of unknown titles.
    start = choose_start([start.file], [], None, has_header=True)
    if _is_header(start.header, _sample(start)):
        return start, titles
    start = choose_start([start.file], [], None, has_header=False)
    return start, _roles_by_content(_sample(start), titles)


def _sample(start: TableStart) -> list[Row]:
    rows = (row for _, row in start.file.rows(start.separator, strict=False))
    return [row for row in itertools.islice(rows, _SAMPLE_ROWS) if any(map(str.strip, row))]


def _is_header(row: Row, rows: Sequence[Row]) -> bool:
    """Say whether the row that fits best is titles, and not a call whose cells pass for some."""
    cells = [cell.strip() for cell in row]
    titles = sum(column_key(cell) in _KNOWN_TITLES for cell in cells)
    if any(map(is_stamp, cells)):
        return False
    # A data frame without titles writes its columns' numbers.
    if titles > 2 or [cell for cell in cells if cell] in _countings(len(cells)):
        return True
    if any(re.fullmatch(r"[\d.]+", c) or is_address(c) or _REQUEST.fullmatch(c) for c in cells):
        return False
    others = [other for other in rows if other != row]
    recurs = (a == b.strip() for other in others for a, b in zip(cells, other, strict=False) if a)
    return titles == 2 or not any(recurs)


def _countings(width: int) -> list[Row]:
    return [list(map(str, range(size))) for size in (width, width - 1)]


def _roles_by_content(rows: Sequence[Row], given: Mapping[str, str]) -> dict[str, str]:
    """Add to the given columns any whose cells alone fit a role."""
    found = dict(given)
    for role, holds in _CONTENTS.items():
        fitting = [
            str(at + 1)
            for at in range(max(map(len, rows), default=0))
            if sum(bool(holds(row[at].strip())) for row in rows if at < len(row)) >= 0.9 * len(rows)
        ]
        is_met = any(role in group and given.keys() & group for group in _NEEDS.values())
        if len(fitting) == 1 and fitting[0] not in found.values() and not is_met:
            found.setdefault(role, fitting[0])
    return found


def _find_roles(header: Row, given: Mapping[str, str], name: str) -> dict[str, int]:
    """Give the column of each role.

    No message quotes the header: without one, the first row of addresses stands there.
    """
    keys = [column_key(title) for title in header]
    found = {role: _given_column(header, title, name) for role, title in given.items()}
    is_event_log = {"caseconceptname", "conceptname"} <= set(keys)
    for role in _EVENT_ROLES if is_event_log else _TITLES:
        usual = (keys.index(title) for title in _TITLES[role].split() if title in keys)
        free = [at for at in usual if at not in found.values()]
        if free and role not in found:
            found[role] = free[0]
    if "pod" in given and "service" not in given:
        found.pop("service", None)
    if "time" not in found and "date" in found:
        found["time"] = found.pop("date")
    if not {"trace", "span", "parent"} <= found.keys():
        found = {role: at for role, at in found.items() if role not in _SPAN_ROLES}
    if "user" in found:
        found.setdefault("client", found["user"])
    elif "client" in found and keys[found["client"]] in _TITLES["user"].split():
        found["user"] = found["client"]
    if not found:
        raise InputError(
            f"{name} is not an access log, traces in JSON, or a table with known titles. "
            "For a table, give it a header such as time,client,service, or number its columns, "
            "as in `columns={'time': '1', 'client': '2', 'service': '3'}`."
        )
    for role, enough in _NEEDS.items():
        if not found.keys() & enough:
            remedy = parameters(columns={role: "TITLE" if any(header) else "NUMBER"})
            raise InputError(f"{name} has no {role} column. Name it with {remedy}.")
    return found


def _given_column(header: Row, title: str, name: str) -> int:
    if (found := column_position(header, title)) is not None:
        return found
    raise InputError(f"{name} has no column {quoted(title)}. Give its title, or its number from 1.")


def _columns(
    start: TableStart, positions: dict[str, int]
) -> tuple[Ints, Mask, dict[str, Column], Ints]:
    """Read each row's line, whether it fits the header, the columns with a role, and span ids."""
    none = np.empty(0, np.int64)
    ids = {role: [none] for role in ("span", "parent") if role in positions}
    coders = {role: Coder() for role in positions if role not in ids}
    lines, are_whole = [none], [np.empty(0, np.bool_)]
    for rows in start.body(refuses_wider=False).numbered_columns(positions.values()):
        lines.append(rows.lines)
        check_calls(sum(map(len, lines)))
        are_whole.append(~rows.are_wider)
        for role, at in positions.items():
            cells = rows.cells[at]
            texts = list(map(str.strip, cells.texts))
            if role in ids:
                _refuse_rounded(texts, role, start.file.name)
                ids[role].append(fingerprints(map(plain_cell, texts))[cells.codes])
            else:
                coders[role].add_column(Column(cells.codes, texts))
    columns = {role: coder.column() for role, coder in coders.items()}
    for role in [role for role in columns if role not in ("time", "date")]:
        _refuse_rounded(columns[role].texts, role, start.file.name)
        columns[role] = columns[role].mapped(plain_cell)
    spans = np.array([np.concatenate(parts) for parts in ids.values()])
    return np.concatenate(lines), np.concatenate(are_whole), columns, spans


def _refuse_rounded(cells: Sequence[str], role: str, name: str) -> None:
    if first_rounded(cells):
        raise InputError(
            f"The {role} column of {name} has numbers like 1.23E+15, which have lost their last "
            "digits. Export it again, with that column as text."
        )


def _stamp(day: str, time: str) -> str:
    """Join the cells of a date and a time."""
    if re.match(r"\d\d?:", time):
        return f"{day} {time}"
    # Beside a whole timestamp, a short number is how long the call took.
    return day if ":" in day and re.fullmatch(r"[\d.,]{0,8} ?m?s?", time) else time


def _services(
    cells: dict[str, Column], titles: dict[str, str], blank: Column, records: LogRecords
) -> Column:
    """Name the service of each row, from its service, its pod or its operation."""
    operation = cells.get("operation", blank)
    if "service" not in cells and "pod" not in cells:
        return operation.mapped(lambda text: _operation(text, titles["operation"], records))
    if "service" in cells:
        service = cells["service"].mapped(lambda name: _service(name, "parent" in titles, records))
    else:
        service = cells["pod"].mapped(service_of_pod)
    if not records.by_operation:
        return service
    both = zip(service.cells(), operation.cells(), strict=True)
    return coded(span_name(name, called, records) for name, called in both)


def _operation(text: str, title: str, records: LogRecords) -> str:
    if title in _ACTIVITY_TITLES and not re.search(r"(?<!\S)/\S|://", text):
        return masked(unguard_formula(text))
    name = _endpoint(text, records)
    return records.name(split_operation(name, is_path=title in _PATH_TITLES))


def _service(name: str, is_traced: bool, records: LogRecords) -> str:
    if not set(name) & set("/?"):
        return unguard_formula(name)
    host, path = host_of(name), _endpoint(name, records)
    if host:
        return records.name(NameParts(host=host, path=path))
    # A tracer may put a namespace before the service.
    return path if is_traced and not path.startswith("/") else records.name(split_operation(path))


def _endpoint(cell: str, records: LogRecords) -> str:
    """Give the path in a cell, which may hold a whole request line."""
    return endpoint(re.sub(r" HTTP/[\d.]+$", "", cell), records.depth)


def _about_spans(cells: dict[str, Column], blank: Column) -> dict[str, Column]:
    """Give the user and the peer of each span."""
    found = {"user": cells.get("user", cells.get("client", blank))}
    if cells.keys() & {"peer", "system"}:
        columns = (cells.get(role, blank).cells() for role in ("peer", "system", "host"))
        sides = list(zip(*columns, strict=True))
        found["peer"] = coded(peer or system for peer, system, _ in sides)
        # Without the spans' kinds, a host alone may be the service's own.
        found["host"] = coded(host if system and not peer else "" for peer, system, host in sides)
    return found


def _outcomes(status: Column, title: str) -> tuple[Mask, Mask]:
    """Mark the calls that failed, and those whose status says neither. No status is a success."""
    if column_key(title) in ("success", "ok"):
        numbers = {"0": False, "1": True}
    else:
        # Among HTTP's codes 0 is no answer. For gRPC and for a process it is a success.
        numbers = {"0": not any(map(_HTTP.match, status.texts))}
    known = {**_status_words(), **numbers, "": True}

    def succeeded(text: str) -> bool | None:
        code = _HTTP.match(text)
        return code[1] < "4" if code else known.get(column_key(text).removeprefix("statuscode"))

    return (
        status.where(lambda text: succeeded(text) is False),
        status.where(lambda text: succeeded(text) is None),
    )


@cache
def _status_words() -> dict[str, bool]:
    """Map each known word to whether it means success."""
    import grpc

    return {
        **{column_key(code.name): False for code in grpc.StatusCode},
        **{column_key(code.phrase): code < 400 for code in HTTPStatus},
        **dict.fromkeys(_FAILURES.split(), False),
        **dict.fromkeys(_SUCCESSES.split(), True),
    }


def _refuse_unknown_statuses(lines: Ints, is_unknown: Mask, name: str) -> None:
    if is_unknown.sum() > _DAMAGED * len(lines):
        raise InputError(
            f"The status on line {lines[is_unknown][0]} of {name} does not say whether "
            "the call failed. Write HTTP's codes, or ok and error; or retitle that column."
        )
