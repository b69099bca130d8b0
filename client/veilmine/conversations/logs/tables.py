"""Tables of calls or of spans."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from veilmine.conversations.logs import roles
from veilmine.conversations.logs.cells import plain_cell, refuse_rounded
from veilmine.conversations.logs.naming import (
    NameParts,
    endpoint,
    host_of,
    masked,
    plain_client,
    service_of_pod,
    split_operation,
)
from veilmine.conversations.logs.parents import fingerprints, plain_id
from veilmine.conversations.logs.records import Records, check_calls, coded
from veilmine.conversations.logs.statuses import outcomes
from veilmine.conversations.logs.times import UNKNOWN
from veilmine.conversations.logs.traces import span_name
from veilmine.io.column import Coder, Column
from veilmine.io.formulas import unguard_formula
from veilmine.io.header import column_key
from veilmine.io.table_header import Start, choose_start
from veilmine.io.text import Row, TextFile
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Mask

# Up to this share of unknown statuses is damage. More is a way of writing them that is not known.
_DAMAGED = 0.01
_SAMPLE_ROWS = 200
_PATH_TITLES = ("endpoint", "path", "uri", "url", "requesturi", "csuristem", "request")
_ACTIVITY_TITLES = ("conceptname", "activity")


def read_call_table(
    sheets: list[TextFile], file: int, records: Records, titles: Mapping[str, str]
) -> str:
    """Returns the name of the format."""
    sheets = [_without_cut_line(sheet, records) for sheet in sheets]
    start, titles = _start(sheets, titles)
    path, positions = start.file.path, roles.find_roles(start.header, titles, start.file.name)
    if not any(start.header):
        records.headerless.add(", ".join(f"{role}={at + 1}" for role, at in positions.items()))
    lines, is_whole, cells, ids = _columns(start, positions)
    records.remarks += start.file.encoding_notes()
    blank = Column(np.zeros(len(lines), np.intc), [""])
    keys = {role: column_key(start.header[at]) for role, at in positions.items()}
    service = _services(cells, keys, blank, records)
    stamps = cells.pop("time", blank)
    if "date" in cells:
        both = zip(cells["date"].cells(), stamps.cells(), strict=True)
        stamps = coded(itertools.starmap(_stamp, both))
    times = np.array(records.clock.read(stamps.texts, path), np.int64)[stamps.codes]
    if "parent" not in positions and len(lines) > 1 and (times == UNKNOWN).all():
        raise InputError(
            f"No time in {start.file.name} can be read. Write them like 2026-03-02T12:00:05+01:00, "
            "or name their column with --column time=TITLE."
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
        found = outcomes(cells["status"], start.header[positions["status"]])
        failed, unknown = (rows & judged for rows in found)
        if unknown.sum() > _DAMAGED * len(lines):
            raise InputError(
                f"The status on line {lines[unknown][0]} of {start.file.name} does not say whether "
                "the call failed. Write HTTP's codes, or ok and error; or retitle that column."
            )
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
        records.declared.update(cells["caller"].texts)
    return "call table"


def _start(sheets: list[TextFile], titles: Mapping[str, str]) -> tuple[Start, Mapping[str, str]]:
    """Where the rows start, and the columns that are named by title or by number."""
    start = choose_start(sheets, [*roles.EXPECTED, *titles.values()], None, has_header=True)
    is_titled = start.file.has_header or not all(map(str.isdecimal, titles.values()))
    if is_titled or roles.is_header(start.header, _sample(start)):
        return start, titles
    # A call may have drawn the choice away from a header of unknown titles.
    start = choose_start([start.file], [], None, has_header=True)
    if roles.is_header(start.header, _sample(start)):
        return start, titles
    start = choose_start([start.file], [], None, has_header=False)
    return start, roles.roles_by_content(_sample(start), titles)


def _sample(start: Start) -> list[Row]:
    rows = (row for _, row in start.file.rows(start.separator, strict=False))
    return [row for row in itertools.islice(rows, _SAMPLE_ROWS) if any(map(str.strip, row))]


def _about_spans(cells: dict[str, Column], blank: Column) -> dict[str, Column]:
    found = {"user": cells.get("user", cells.get("client", blank))}
    if cells.keys() & {"peer", "system"}:
        columns = (cells.get(role, blank).cells() for role in ("peer", "system", "host"))
        sides = list(zip(*columns, strict=True))
        found["peer"] = coded(peer or system for peer, system, _ in sides)
        # Without the spans' kinds, a host alone may be the service's own.
        found["host"] = coded(host if system and not peer else "" for peer, system, host in sides)
    return found


def _stamp(day: str, time: str) -> str:
    if re.match(r"\d\d?:", time):
        return f"{day} {time}"
    # Beside a whole timestamp, a short number is how long the call took.
    return day if ":" in day and re.fullmatch(r"[\d.,]{0,8} ?m?s?", time) else time


def _without_cut_line(file: TextFile, records: Records) -> TextFile:
    """A log that is still being written can end inside quotes."""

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


def _columns(start: Start, positions: dict[str, int]) -> tuple[Ints, Mask, dict[str, Column], Ints]:
    """Each row's line, whether it fits the header, the columns with a role, and the spans' ids."""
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
                refuse_rounded(texts, role, start.file.name)
                ids[role].append(fingerprints(map(plain_cell, texts))[cells.codes])
            else:
                coders[role].add_column(Column(cells.codes, texts))
    columns = {role: coder.column() for role, coder in coders.items()}
    for role in [role for role in columns if role not in ("time", "date")]:
        refuse_rounded(columns[role].texts, role, start.file.name)
        columns[role] = columns[role].mapped(plain_cell)
    spans = np.array([np.concatenate(parts) for parts in ids.values()])
    return np.concatenate(lines), np.concatenate(are_whole), columns, spans


def _services(
    cells: dict[str, Column], titles: dict[str, str], blank: Column, records: Records
) -> Column:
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


def _operation(text: str, title: str, records: Records) -> str:
    if title in _ACTIVITY_TITLES and not re.search(r"(?<!\S)/\S|://", text):
        return masked(unguard_formula(text))
    # A whole request line may stand there.
    name = endpoint(re.sub(r" HTTP/[\d.]+$", "", text), records.depth)
    return records.name(split_operation(name, is_path=title in _PATH_TITLES))


def _service(name: str, is_traced: bool, records: Records) -> str:
    if not set(name) & set("/?"):
        return unguard_formula(name)
    host, path = host_of(name), endpoint(re.sub(r" HTTP/[\d.]+$", "", name), records.depth)
    if host:
        return records.name(NameParts(host=host, path=path))
    # A tracer may put a namespace before the service.
    return path if is_traced and not path.startswith("/") else records.name(split_operation(path))
