"""Which column of a table of calls or spans holds what."""

import re
from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus

from veilmine.conversations.logs.naming import is_address
from veilmine.conversations.logs.times import is_stamp
from veilmine.io.header import column_key, column_position
from veilmine.io.names import quoted
from veilmine.io.text import Row
from veilmine_common.errors import InputError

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
EXPECTED = [title for titles in _TITLES.values() for title in titles.split()]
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
_CONTENTS: dict[str, Callable[[str], object]] = {
    "time": is_stamp,
    "date": re.compile(r"\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{2,4}").fullmatch,
    "client": is_address,
    "operation": _REQUEST.fullmatch,
    "status": _STATUSES.__contains__,
}


def check_roles(given: Mapping[str, str]) -> None:
    for role in given:
        if role not in _TITLES:
            raise InputError(f"--column {role} is no role. Use one of: {', '.join(_TITLES)}.")


def find_roles(header: Row, given: Mapping[str, str], name: str) -> dict[str, int]:
    """No message quotes the header: without one, the first row of addresses stands there."""
    keys = [column_key(title) for title in header]
    found = {role: _given(header, title, name) for role, title in given.items()}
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
            "as in --column time=1 --column client=2 --column service=3."
        )
    for role, enough in _NEEDS.items():
        if not found.keys() & enough:
            how = "TITLE" if any(header) else "NUMBER"
            raise InputError(f"{name} has no {role} column. Name it with --column {role}={how}.")
    return found


def is_header(row: Row, rows: Sequence[Row]) -> bool:
    """Whether the row that fits best is titles, and not a call whose cells pass for some."""
    cells = [cell.strip() for cell in row]
    titles = sum(column_key(cell) in EXPECTED for cell in cells)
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


def roles_by_content(rows: Sequence[Row], given: Mapping[str, str]) -> dict[str, str]:
    """For a table without a header: the given columns, and any that alone can have its role."""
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


def _given(header: Row, title: str, name: str) -> int:
    if (found := column_position(header, title)) is not None:
        return found
    raise InputError(f"{name} has no column {quoted(title)}. Give its title, or its number from 1.")
