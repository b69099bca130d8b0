"""Which column of a table of calls or spans holds what."""

from collections.abc import Mapping

from veilmine.reading.headers import column_key, position
from veilmine.reading.names import quoted
from veilmine.reading.text import Row
from veilmine_common.errors import InputError

# For each role, its usual titles, the likeliest first.
_TITLES = {
    "time": "starttimeunixnano starttime timestamp @timestamp datetime time start startedat ts "
    "timelocal timeiso8601 eventtime requesttimestamp timestampms timems epoch createdat",
    "date": "date day",
    "service": "service servicename callee calleeservice destination destinationservice target "
    "targetservice to dst ipservice ipdestination app application",
    "pod": "podname pod k8spodname",
    "operation": "operation operationname spanname endpoint path uri url requesturi request api "
    "activity name",
    "client": "client clientip clientid clientaddress ip ipaddress ipclient remoteaddr remoteip "
    "remotehost sourceip srcip userid user username customerid customer",
    "caller": "caller callerservice sourceservice parentservice fromservice",
    "source": "source src from ipsource",
    "trace": "traceid trace correlationid conversationid sessionid session caseid",
    "span": "spanid span id",
    "parent": "parentspanid parentid parentspan parent",
    "status": "status statuscode httpstatus responsecode result outcome success ok",
}
EXPECTED = [title for titles in _TITLES.values() for title in titles.split()]


def check_roles(given: Mapping[str, str]) -> None:
    for role in given:
        if role not in _TITLES:
            raise InputError(f"--column {role} is no role. Use one of: {', '.join(_TITLES)}.")


def find_roles(header: Row, given: Mapping[str, str], name: str) -> dict[str, int]:
    """No message quotes the header: without one, the first row of addresses stands there."""
    keys = [column_key(title) for title in header]
    found = {role: _given(header, title, name) for role, title in given.items()}
    for role, titles in _TITLES.items():
        usual = (keys.index(title) for title in titles.split() if title in keys)
        free = [at for at in usual if at not in found.values()]
        if free and role not in found:
            found[role] = free[0]
    if "pod" in given and "service" not in given:
        found.pop("service", None)
    if "time" not in found and "date" in found:
        found["time"] = found.pop("date")
    if not {"trace", "span", "parent"} <= found.keys():
        found = {role: at for role, at in found.items() if role not in ("span", "parent")}
    if not found:
        raise InputError(
            f"{name} is not an access log, traces in JSON, or a table with known titles. "
            "For a table, give it a header such as time,client,service, or use --column."
        )
    needs = {
        "service": ("service", "pod", "operation"),
        "client": ("client", "trace", "caller", "source"),
        "time": ("time", "parent"),
    }
    for role, enough in needs.items():
        if not found.keys() & enough:
            raise InputError(f"{name} has no {role} column. Name it with --column {role}=TITLE.")
    return found


def _given(header: Row, title: str, name: str) -> int:
    if (found := position(header, title)) is not None:
        return found
    raise InputError(f"{name} has no column {quoted(title)}. Give its title, or its number from 1.")
