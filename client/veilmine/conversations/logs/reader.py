"""Logs of any kind, and how to read them."""

import fnmatch
import itertools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from veilmine.conversations import limits
from veilmine.conversations.logs import access, opening, roles, tables, traces
from veilmine.conversations.logs.addresses import read_addresses
from veilmine.conversations.logs.assembly import Assembly
from veilmine.conversations.logs.calls import NOBODY, CallLog, Calls
from veilmine.conversations.logs.naming import client_masker, is_address
from veilmine.conversations.logs.records import Records
from veilmine.conversations.logs.requests import name_requests
from veilmine.conversations.logs.times import Clock, parse_zone
from veilmine.phrasing import counted
from veilmine.reading.baskets import name_spellings
from veilmine.reading.column import Column
from veilmine.reading.formats.opening import open_sheets
from veilmine.reading.names import did_you_mean, name_key, quoted, tidy
from veilmine.reading.text import TextFile
from veilmine.thresholds import parse_count
from veilmine_common.errors import InputError, LimitError
from veilmine_common.files import PathLike
from veilmine_common.progress import OnProgress, Stage, ignore_progress
from veilmine_common.ragged import tally

NAMINGS = ("path", "file", "host", "operation")
# Web servers keep these in the same folder as their access logs.
_ERROR_LOG = re.compile(r"(?:^|[._-])error[._]log(?![a-z])")


@dataclass(frozen=True)
class ServiceLogs:
    """Files or folders of logs, and how to read them. Ordinary logs need only `paths`."""

    paths: PathLike | Iterable[PathLike]
    service: str | None = None
    depth: int | None = None
    ignore: str | Iterable[str] = ()
    keep_assets: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    timezone: str | None = None
    addresses: PathLike | Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        if self.service not in (None, *NAMINGS):
            raise InputError(f"{self.service!r} cannot name services. Use: {', '.join(NAMINGS)}.")
        if self.depth is not None:
            parse_count(self.depth, "--depth")
        roles.check_roles(self.columns)
        for name in ("paths", "ignore"):
            object.__setattr__(self, name, _several(getattr(self, name)))

    def files(self) -> list[Path]:
        return opening.log_files(_several(self.paths))

    def inputs(self) -> tuple[Path, ...]:
        """Every file that is read, which no output may overwrite."""
        listed = [self.addresses] if isinstance(self.addresses, str | os.PathLike) else []
        return tuple(Path(path).absolute() for path in (*self.files(), *listed))

    def read(self, progress: OnProgress = ignore_progress) -> CallLog:
        files, addresses = self.files(), read_addresses(self.addresses)
        clock = Clock(parse_zone(self.timezone) if self.timezone else None)
        records = Records(clock, self.depth, self.service == "operation")
        for number, path in enumerate(files):
            progress(Stage.READING_LOGS, number, len(files) if len(files) > 1 else 0)
            if kind := self._read_file(path, number, records):
                records.formats[f"{kind} file"] += 1
        clock.check()
        return self._assembled(records, files, addresses)

    def _read_file(self, path: Path, number: int, records: Records) -> str:
        with opening.opened(path) as text:
            rest = opening.blocks_of(text, path)
            head = next(rest, "")
            blocks = itertools.chain([head], rest)
            if not head.strip():
                return ""
            if traces.is_traces(head):
                return traces.read_traces(blocks, path, number, records)
            if access.is_access_log(head):
                access.read_access_log(blocks, path, number, records)
                return "access log"
            if _ERROR_LOG.search(path.name):
                records.left_out["error log"] += 1
                return ""
            # A pipe cannot be read again.
            piped = None if path.is_file() else TextFile(path, "".join(blocks).encode())
        sheets = [piped] if piped else open_sheets(path, self.sheet)
        return tables.read_call_table(sheets, number, records, self.columns)

    def _assembled(
        self, records: Records, files: Sequence[Path], addresses: Mapping[str, str]
    ) -> CallLog:
        called = _called(records.calls["service"])
        assembly, parts, naming = Assembly(records, addresses, called), [], ""
        if len(records.requests):
            by = None if self.service == "operation" else self.service
            service, is_call, by = name_requests(records, files, by, self.keep_assets)
            if by == "file":
                service = service.mapped(lambda name: addresses.get(name, name))
            if by != "path":
                called.update(map(name_key, service.texts))
            parts.append(assembly.requests(service, is_call))
            naming = f" Each {by} is a service; --service changes that."
        parts += [assembly.table_calls()] if len(records.calls) else []
        parts += [assembly.spans()] if len(records.spans) else []
        if any(map(len, parts)):
            services, calls = self._named(Calls.joined(parts), assembly)
            if len(calls):
                kinds = " and ".join(counted(n, kind) for kind, n in records.formats.items())
                size = f"{counted(len(calls), 'call')} to {counted(len(services), 'service')}"
                notes = (f"Read {size} from {kinds}.{naming}", *records.notes(), *assembly.notes)
                return CallLog(services, calls, records.malformed, notes)
        advice = "Check that these are the right files."
        raise InputError(" ".join(["The logs hold no calls to mine.", *records.notes(), advice]))

    def _named(self, calls: Calls, assembly: Assembly) -> tuple[tuple[str, ...], Calls]:
        spellings, mask = assembly.spellings(), client_masker(assembly.clients())
        uses = tally(np.append(calls.service, calls.caller[calls.caller >= 0]), len(spellings))
        if np.count_nonzero(uses) > limits.MAX_SERVICES:
            raise LimitError(
                f"The logs name more than {limits.MAX_SERVICES:,} services. "
                "Group their paths with --depth 2, or use --service file."
            )
        own = {name for name in spellings if is_address(name) and name_key(name) in assembly.called}
        shown = (name if name in own else mask(name) for name in spellings)
        names = [tidy(name)[: limits.MAX_NAME_CHARACTERS] for name in shown]
        ignored = {name for pattern in self.ignore for name in _matching(pattern, names)}
        services, codes = name_spellings(names, uses, lambda name: name * (name not in ignored), ())
        codes = np.append(codes, NOBODY)
        calls = replace(calls, service=codes[calls.service], caller=codes[calls.caller])
        # A call that an ignored service made on its own account belongs to no window.
        kept = (calls.service >= 0) & ((calls.party != NOBODY) | (calls.caller != NOBODY))
        assembly.records.left_out["ignored call"] += int((~kept).sum())
        return services, calls.at(kept)


def _called(service: Column) -> set[str]:
    """Where services have names, a call to a bare address may be one back to a client."""
    are_named = 2 * service.where(is_address).sum() <= len(service.codes)
    return {name_key(name) for name in service.texts if not (are_named and is_address(name))}


def _several(given: PathLike | Iterable[PathLike]) -> tuple[PathLike, ...]:
    return (given,) if isinstance(given, str | os.PathLike) else tuple(given)


def _matching(pattern: str, names: Sequence[str]) -> list[str]:
    found = [name for name in names if fnmatch.fnmatchcase(name_key(name), name_key(pattern))]
    if not found:
        hint = did_you_mean(pattern, names) or " Check its spelling; * stands for any text."
        raise InputError(f"--ignore {quoted(pattern)} matches no service.{hint}")
    return found


Logs = PathLike | Iterable[PathLike] | ServiceLogs


def as_logs(logs: Logs) -> ServiceLogs:
    return logs if isinstance(logs, ServiceLogs) else ServiceLogs(logs)
