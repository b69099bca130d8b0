"""Reading access logs: common or combined, perhaps after a virtual host, and IIS's W3C format.

The requests are named only once all files are read, since it takes them all to tell whether a path,
a file or a host is a service.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from veilmine.conversations import limits
from veilmine.conversations.logs.naming import MASK, NameParts, endpoint, masked, services_of_files
from veilmine.conversations.logs.opening import whole_lines
from veilmine.conversations.logs.records import LogRecords, RecordTable, coded
from veilmine.conversations.logs.times import SECOND, UNKNOWN
from veilmine.io.column import Column
from veilmine_common.errors import InputError
from veilmine_common.ragged import Mask, pair_keys, split_keys, tally

# A browser fetches these by itself.
_ASSET = re.compile(
    r"(?:\.(?:gif|jpe?g|png|webp|avif|svg|ico|bmp|xbm|css|m?js|map|woff2?|[ot]tf|eot)"
    r"|^/robots\.txt)$",
    re.IGNORECASE,
)
# A monitor that visits every service in turn would look like a conversation.
_PROBE = re.compile(r"(?:/actuator)?/(?:health(?:z|-?check)?|readyz?|livez|ping|metrics)/?")
# Files are taken for copies of one server if they share this many paths, or one for each file.
_SHARED_PATHS = 8

# A line of the common or the combined format.
_REQUEST = (
    r"(?:(?P<host>[\w.-]+)(?::\d+)? (?!- ))?(?P<client>[\w.:%\[\]-]+)"
    # Apache behind a proxy often logs X-Forwarded-For here, with the proxies after the client.
    r"(?:, ?[\w.:]++){0,16} [\w-]+ (?P<user>\S+(?: \S+)??) "
    r"\[(?P<minute>[\w/-]{8,12}[:T ]\d\d:\d\d):(?P<second>[0-6]\d(?:[.,]\d{1,9})?)"
    r" ?(?P<zone>[+-]\d\d:?\d\d|Z)?\] "
    r'"(?:(?P<method>[A-Z]+) +(?P<target>[^\s?#;"]++))?.*?(?<!\\)" (?P<status>\d{3})(?!\S)'
    # nginx's usual format ends with X-Forwarded-For, whose first address is the real client.
    r'(?: \S+(?:(?: "(?:[^"\\\n]++|\\.)*+"){2})? '
    r'"?(?P<origin>\d+\.\d+\.\d+\.\d+|\[?[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]+\]?)'
    r'(?::\d+)?(?:[,"]|\r?$))?'
)
# Every line matches once, so that a match's position is its line's number.
_LINE = re.compile(rf"^[ \t]*(?:{_REQUEST}|(?P<other>[^\s#]))?.*", re.MULTILINE)
_START = re.compile(rf"^[ \t]*{_REQUEST}", re.MULTILINE)

_FIELDS = re.compile(r"^#Fields:", re.MULTILINE)
_W3C_TIME = re.compile(r"(\d\d?:\d\d)(?::([0-6]\d(?:\.\d{1,9})?))?")
# For each of _LINE's groups, the fields that may hold it. A site may add X-Forwarded-For itself.
_W3C_FIELDS = {
    "client": ("c-ip",),
    "origin": ("x-forwarded-for", "cs(x-forwarded-for)"),
    "user": ("cs-username",),
    "host": ("cs-host", "cs(host)", "s-sitename"),
    "method": ("cs-method",),
    "target": ("cs-uri-stem", "cs-uri"),
    "status": ("sc-status",),
}


def is_access_log(head: str) -> bool:
    return bool(_START.search(head))


def is_w3c_log(head: str) -> bool:
    return head.lstrip().startswith("#") and bool(_FIELDS.search(head))


def read_access_log(blocks: Iterable[str], path: Path, file: int, records: LogRecords) -> None:
    """Add the requests of a log in the common or the combined format to the records."""
    first_line = 1
    for lines in whole_lines(blocks, path, limits.MAX_LINE_CHARACTERS):
        rows = _LINE.findall(lines)
        cells = dict(zip(_LINE.groupindex, zip(*rows, strict=True), strict=True))
        _add(cells, first_line, path, file, records)
        first_line += len(rows)


def read_w3c_log(blocks: Iterable[str], path: Path, file: int, records: LogRecords) -> None:
    """Add the requests of an IIS log to the records.

    The server writes its directives again when it restarts, perhaps with other fields.
    """
    first_line, day = 1, ""
    fields: list[str] = []
    places: dict[str, int] = {}
    for lines in whole_lines(blocks, path, limits.MAX_LINE_CHARACTERS):
        rows = []
        for line in lines.split("\n"):
            row, words = dict.fromkeys(_LINE.groupindex, ""), line.split()
            if line.startswith("#Fields:"):
                fields = line.removeprefix("#Fields:").lower().split()
                places = _w3c_places(fields, path)
            elif line.startswith("#Date:"):
                day = "".join(words[1:2])
            elif words and not line.startswith("#"):
                is_whole = len(words) == len(fields)
                row.update(_w3c_request(words, places, day) if is_whole else {"other": "yes"})
            rows.append(row)
        cells = {group: [row[group] for row in rows] for group in _LINE.groupindex}
        _add(cells, first_line, path, file, records)
        first_line += len(rows)


def name_requests(
    records: LogRecords, paths: Sequence[Path], by: str | None, keep_assets: bool
) -> tuple[Column, Mask, str]:
    """Give the service of each request, whether it is a call, and what named the services."""
    requests = records.requests
    files, codes = np.unique(requests.files, return_inverse=True)
    names = services_of_files([paths[file] for file in files.tolist()])
    by_file = Column(codes, names).mapped(str.casefold)
    by = by or _best_naming(requests, by_file)
    if by == "host" and requests["host"].where(lambda host: not host).any():
        raise InputError("Not every line starts with a virtual host. Use `service='path'` or file.")
    if by == "file":
        service = Column(codes, names)
    elif by == "host":
        service = requests["host"].mapped(lambda host: records.name(_host(masked(host))))
    else:
        service = requests["path"].mapped(lambda path: records.name(NameParts(path=path)))
    why, pattern = (
        ("page asset", _ASSET.search) if by == "path" else ("health check", _PROBE.fullmatch)
    )
    is_noise = requests["path"].where(pattern) & (not keep_assets)
    records.left_out[why] += int(is_noise.sum())
    return service, ~is_noise, by


def _w3c_places(fields: list[str], path: Path) -> dict[str, int]:
    wanted = {**_W3C_FIELDS, "date": ("date",), "time": ("time",)}
    places = {
        group: fields.index(name)
        for group, names in wanted.items()
        for name in reversed(names)
        if name in fields
    }
    for group in ("time", "client", "target"):
        if group not in places:
            raise InputError(f"{path} lacks the field {wanted[group][0]}. Have the server log it.")
    return places


def _w3c_request(words: list[str], places: dict[str, int], day: str) -> dict[str, str]:
    cells = {"method": "GET", "status": "200", "date": day}
    cells.update((group, "" if words[at] == "-" else words[at]) for group, at in places.items())
    time = _W3C_TIME.fullmatch(cells.pop("time"))
    if not (time and cells["target"] and re.fullmatch(r"\d{3}", cells["status"])):
        return {"other": "yes"}
    return {
        **cells,
        # The format's times are in UTC.
        "minute": f"{cells['date']} {time[1]}",
        "zone": "Z",
        "second": time[2] or "",
        "origin": cells.get("origin", "").partition(",")[0],
        "host": re.sub(r":\d+$", "", cells.get("host", "")),
    }


def _add(
    cells: Mapping[str, Sequence[str]], first_line: int, path: Path, file: int, records: LogRecords
) -> None:
    """Add the successful requests among these lines, whose cells are named as `_LINE`'s groups."""
    minutes = coded(map("{}{}".format, cells["minute"], cells["zone"]))
    times = np.array(records.time_reader.read_minutes(minutes.texts, path))[minutes.codes]
    seconds = coded(cells["second"])
    elapsed = [round(float(text.replace(",", ".") or 0) * SECOND) for text in seconds.texts]
    status, method = coded(cells["status"]), coded(cells["method"])
    is_read = times != UNKNOWN
    is_malformed = ~is_read & (status.where(bool) | coded(cells["other"]).where(bool))
    records.report_malformed(path, "line", (first_line + np.flatnonzero(is_malformed)).tolist())

    is_success = is_read & status.where(lambda code: code < "400") & method.where(bool)
    kept = is_success & method.where(lambda name: name != "OPTIONS")
    records.left_out["failed call"] += int((is_read & ~is_success).sum())
    records.left_out["preflight request"] += int((is_success & ~kept).sum())

    # With a forwarded address, both are kept, as the nearer one may be a service.
    clients = coded(map("{} {}".format, cells["client"], cells["origin"]))
    targets = coded(cells["target"]).at(kept).compacted()
    records.requests.add(
        file,
        (times + np.array(elapsed)[seconds.codes])[kept],
        client=clients.at(kept),
        user=coded(cells["user"]).at(kept),
        path=targets.mapped(lambda target: endpoint(target, records.depth)),
        host=coded(cells["host"]).at(kept),
    )


def _best_naming(requests: RecordTable, by_file: Column) -> str:
    """Name by host if there are several, by file if their paths differ, or else by path."""
    # Addresses there are a proxy's or the clients', and would all get one name.
    hosts = requests["host"].mapped(masked)
    sites = {host.casefold().removeprefix("www.") for host in hosts.texts}
    if len(sites - {"", MASK, "localhost"}) > 1 and hosts.where(bool).all():
        return "host"
    owners = len(set(by_file.texts))
    if owners < 2:
        return "path"
    paths = requests["path"]
    served, _ = split_keys(np.unique(pair_keys(paths.codes, by_file.codes)))
    is_shared = tally(served, len(paths.texts)) > max(owners / 2, 1)
    is_distinctive = ~np.array(
        [bool(_PROBE.fullmatch(path)) or path == "/" for path in paths.texts]
    )
    is_enough = (is_shared & is_distinctive).sum() >= min(_SHARED_PATHS, owners)
    are_copies = is_enough and is_shared[paths.codes].mean() > 0.5
    return "path" if are_copies else "file"


def _host(host: str) -> NameParts:
    """Let a host with a subdomain be masked, as a site may give each user their own."""
    return NameParts(host=host) if host.count(".") > 1 else NameParts(host)
