"""Reading logs of any kind into one list of calls."""

import fnmatch
import itertools
import os
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from veilmine.conversations import limits
from veilmine.conversations.logs import access, opening, tables, traces, vocabulary
from veilmine.conversations.logs.assembly import CallAssembler
from veilmine.conversations.logs.naming import MASK, client_masker, is_address, plain_client
from veilmine.conversations.logs.rare_names import KeptNames, NameUses, shown_names
from veilmine.conversations.logs.records import NOBODY, CallLog, Calls, LogRecords
from veilmine.conversations.logs.times import TimeReader, parse_zone
from veilmine.io.content import byte_blocks
from veilmine.io.names import did_you_mean, name_key, quoted, tidy
from veilmine.io.opening import sheets_in
from veilmine.io.table import read_table
from veilmine.io.text import check_encoding
from veilmine.phrasing import counted
from veilmine.sales.baskets import name_spellings
from veilmine.thresholds import parse_count
from veilmine_common.errors import InputError, LimitError
from veilmine_common.files import PathLike
from veilmine_common.progress import OnProgress, Stage, ignore_progress
from veilmine_common.ragged import tally

_ADDRESS_TITLES = ("address", "service")

_NAMINGS = ("path", "file", "host", "operation")
# Web servers keep these in the same folder as their access logs.
_ERROR_LOG = re.compile(r"(?:^|[._-])error[._]log(?![a-z])")
# An operation may name whom it was for, as in "notify ann". The first word is the service's.
_LATER_WORD = re.compile(r"(?<=[ =:'\"(])[^\W\d][\w.-]{2,}")


@dataclass(frozen=True)
class ServiceLogs:
    """Service logs are files or folders, with how to read them. Ordinary logs need only `paths`."""

    paths: PathLike | Iterable[PathLike]
    service: str | None = None
    depth: int | None = None
    ignore: str | Iterable[str] = ()
    keep_assets: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    timezone: str | None = None
    addresses: PathLike | Mapping[str, str] | None = None
    keep_names: str | Iterable[str] = ()
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.service not in (None, *_NAMINGS):
            raise InputError(f"{self.service!r} cannot name services. Use: {', '.join(_NAMINGS)}.")
        if self.depth is not None:
            parse_count(self.depth, "`depth=`")
        if self.encoding is not None:
            check_encoding(self.encoding)
        tables.check_roles(self.columns)
        for name in ("paths", "ignore", "keep_names"):
            object.__setattr__(self, name, _several(getattr(self, name)))

    def files(self) -> list[Path]:
        return opening.log_files(_several(self.paths))

    def inputs(self) -> tuple[Path, ...]:
        """List every file that is read, which no output may overwrite."""
        listed = [self.addresses] if isinstance(self.addresses, str | os.PathLike) else []
        return tuple(Path(path).absolute() for path in (*self.files(), *listed))

    def read(self, progress: OnProgress = ignore_progress, known: Iterable[str] = ()) -> CallLog:
        """Read all the calls. `known` has the services of a graph, whose names are not masked."""
        files, (addresses, notes) = self.files(), _read_addresses(self.addresses)
        time_reader = TimeReader(parse_zone(self.timezone) if self.timezone else None)
        records = LogRecords(
            time_reader, self.depth, self.service == "operation", encoding_notes=list(notes)
        )
        for number, path in enumerate(files):
            progress(Stage.READING_LOGS, number, len(files) if len(files) > 1 else 0)
            if kind := self._read_file(path, number, records):
                records.formats[f"{kind} file"] += 1
        time_reader.check()
        return self._assembled(
            CallAssembler(records, addresses, KeptNames(self.keep_names, known)), files
        )

    def _read_file(self, path: Path, number: int, records: LogRecords) -> str:
        """Add one file to the records, and name its format, or nothing if it is left out."""
        rest = byte_blocks(path)
        first = next(rest, b"")
        content = itertools.chain([first], rest)
        head = next(opening.text_blocks(iter([first]), path, self.encoding))
        blocks = opening.text_blocks(content, path, self.encoding)
        if not head.strip():
            return ""
        if access.is_w3c_log(head):
            access.read_w3c_log(blocks, path, number, records)
            return "IIS log"
        if traces.is_trace_file(head):
            return traces.read_traces(blocks, path, number, records)
        if access.is_access_log(head):
            access.read_access_log(blocks, path, number, records)
            return "access log"
        if _ERROR_LOG.search(path.name):
            records.left_out["error log"] += 1
            return ""
        sheets = sheets_in(path, content, [self.sheet] if self.sheet else [], self.encoding, True)
        return tables.read_call_table(sheets, number, records, self.columns)

    def _assembled(self, assembler: CallAssembler, files: Sequence[Path]) -> CallLog:
        records, addresses = assembler.records, assembler.addresses
        parts, naming_note = [], ""
        if len(records.requests):
            by = None if self.service == "operation" else self.service
            service, is_call, by = access.name_requests(records, files, by, self.keep_assets)
            if by == "file":
                service = service.mapped(lambda name: addresses.get(name, name))
            if by != "path":
                assembler.called.update(map(name_key, service.texts))
            parts.append(assembler.request_calls(service, is_call))
            naming_note = f" Each {by} is a service; `service=` changes that."
        parts += [assembler.table_calls()] if len(records.calls) else []
        parts += [assembler.span_calls()] if len(records.spans) else []
        if any(map(len, parts)):
            services, calls = self._named(Calls.joined(parts), assembler)
            if len(calls):
                kinds = " and ".join(counted(n, kind) for kind, n in records.formats.items())
                size = f"{counted(len(calls), 'call')} to {counted(len(services), 'service')}"
                summary = f"Read {size} from {kinds}.{naming_note}"
                notes = (summary, *records.notes(), *assembler.notes)
                return CallLog(services, calls, records.malformed, notes)
        advice = "Check that these are the right files."
        raise InputError(" ".join(["The logs hold no calls to mine.", *records.notes(), advice]))

    def _named(self, calls: Calls, assembler: CallAssembler) -> tuple[tuple[str, ...], Calls]:
        """Mask and ignore names, and number the services that are left in alphabetical order."""
        spellings = assembler.spellings()
        uses = tally(np.append(calls.service, calls.caller[calls.caller >= 0]), len(spellings))
        # A name that no call has was never judged, and must not come up in a hint.
        shown = zip(_without_clients(calls, assembler), uses.tolist(), strict=True)
        names = [name if count else "" for name, count in shown]
        ignored = _ignored(self.ignore, spellings, names)
        names = ["" if at in ignored else name for at, name in enumerate(names)]
        if len(set(names) - {""}) > limits.MAX_SERVICES:
            raise LimitError(
                f"The logs name more than {limits.MAX_SERVICES:,} services. "
                "Group their paths with `depth=2`, or use `service='file'`."
            )
        services, codes = name_spellings(names, uses, str, ())
        codes = np.append(codes, NOBODY)
        calls = replace(calls, service=codes[calls.service], caller=codes[calls.caller])
        # A call that an ignored service made on its own account belongs to no window.
        kept = (calls.service >= 0) & ((calls.case != NOBODY) | (calls.caller != NOBODY))
        assembler.records.left_out["ignored call"] += int((~kept).sum())
        return services, calls.at(kept)


Logs = PathLike | Iterable[PathLike] | ServiceLogs


def as_logs(logs: Logs, encoding: str | None) -> ServiceLogs:
    """Wrap bare paths in a `ServiceLogs`. An `encoding` replaces its own."""
    source = logs if isinstance(logs, ServiceLogs) else ServiceLogs(logs)
    return source if encoding is None else replace(source, encoding=encoding)


def _several(given: PathLike | Iterable[PathLike]) -> tuple[PathLike, ...]:
    return (given,) if isinstance(given, str | os.PathLike) else tuple(given)


def _read_addresses(
    source: PathLike | Mapping[str, str] | None,
) -> tuple[dict[str, str], tuple[str, ...]]:
    """Give the service at each of the owner's own addresses, and notes on reading them."""
    if source is None or isinstance(source, Mapping):
        return {plain_client(address): name for address, name in (source or {}).items()}, ()
    table = read_table(source, expected=_ADDRESS_TITLES, has_options=False)
    if not all(map(table.has, _ADDRESS_TITLES)):
        raise InputError(f"{table.name} needs the header address,service. Add it.")
    services: dict[str, str] = {}
    rows = zip(
        table.lines.tolist(), *(table.column(t).cells() for t in _ADDRESS_TITLES), strict=True
    )
    for line, address, name in rows:
        key = plain_client(address)
        if not key or not name or services.setdefault(key, name) != name:
            raise InputError(
                f"Line {line} of {table.name} lacks a cell or repeats an address. "
                "Give each address one service."
            )
    return services, table.notes


def _without_clients(calls: Calls, assembler: CallAssembler) -> list[str]:
    """Give each spelling as it may be written."""
    spellings, parts, users = assembler.spellings(), assembler.records.parts, assembler.users()
    shared = spellings
    if parts:
        shared = shown_names(
            spellings, parts, _uses(calls, spellings, parts), users, assembler.kept
        )
    if hidden := sum(a != b for a, b in zip(spellings, shared, strict=True)):
        assembler.notes.append(
            f"Masked what too few clients share in {counted(hidden, 'name')}; "
            "`keep_names=` keeps what is no secret."
        )
    mask = client_masker(assembler.clients())

    def mask_user(word: re.Match[str]) -> str:
        is_user = word[0].casefold() in users and not vocabulary.is_route(word[0])
        return MASK if is_user and not assembler.kept.has_part(word[0]) else word[0]

    def shown(name: str) -> str:
        if name_key(name) in assembler.called_back:
            return MASK
        if is_address(name) and name_key(name) in assembler.called:
            return name
        return tidy(mask(_LATER_WORD.sub(mask_user, name)))[: limits.MAX_NAME_CHARACTERS]

    written = {name: shown(name) for name in set(shared)}
    return [written[name] for name in shared]


def _uses(calls: Calls, spellings: Sequence[str], parts: Container[str]) -> NameUses:
    """Pair names with clients. For an unknown client the trace stands in, or else the call."""
    is_judged = np.array([*(name in parts for name in spellings), False])
    unknown = np.where(calls.is_traced, 2 * calls.case, 2 * np.arange(len(calls)) + 1)
    client = np.where(calls.client == NOBODY, -1 - unknown, calls.client)
    sides = [(side, is_judged[side]) for side in (calls.service, calls.caller)]
    return NameUses.of(
        np.concatenate([side[rows] for side, rows in sides]),
        np.concatenate([client[rows] for _, rows in sides]),
    )


def _ignored(patterns: Iterable[str], spellings: Sequence[str], names: Sequence[str]) -> set[int]:
    """Find the names that a pattern matches, as they are written or before they were masked."""
    ignored: set[int] = set()
    for pattern in patterns:
        found = [
            at
            for at, both in enumerate(zip(spellings, names, strict=True))
            if any(fnmatch.fnmatchcase(name_key(name), name_key(pattern)) for name in both)
        ]
        if not found:
            hint = did_you_mean(pattern, names) or " Check its spelling; * stands for any text."
            raise InputError(f"`ignore=` {quoted(pattern)} matches no service.{hint}")
        ignored.update(found)
    return ignored
