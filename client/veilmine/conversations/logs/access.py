"""Access logs in the common and combined formats, with or without a virtual host first."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from veilmine.conversations import limits
from veilmine.conversations.logs.naming import endpoint
from veilmine.conversations.logs.opening import whole_lines
from veilmine.conversations.logs.records import Records, coded, compacted
from veilmine.conversations.logs.times import SECOND, UNKNOWN

_REQUEST = (
    r"(?:(?P<host>[\w.-]+)(?::\d+)? (?!- ))?(?P<client>[\w.:%\[\]-]+)"
    # Apache behind a proxy often logs X-Forwarded-For here, with the proxies after the client.
    r"(?:, ?[\w.:]++){0,16} [\w-]+ \S+(?: \S+)?? "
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


def is_access_log(head: str) -> bool:
    return bool(_START.search(head))


def read_access_log(blocks: Iterable[str], path: Path, file: int, records: Records) -> None:
    first_line = 1
    for lines in whole_lines(blocks, path, limits.MAX_LINE_CHARACTERS):
        rows = _LINE.findall(lines)
        cells = dict(zip(_LINE.groupindex, zip(*rows, strict=True), strict=True))
        _add(cells, first_line, path, file, records)
        first_line += len(rows)


def _add(
    cells: dict[str, tuple[str, ...]], first_line: int, path: Path, file: int, records: Records
) -> None:
    minutes = coded(map("{}{}".format, cells["minute"], cells["zone"]))
    times = np.array(records.clock.read_minutes(minutes.texts, path))[minutes.codes]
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
    targets = compacted(coded(cells["target"]).at(kept))
    records.requests.add(
        file,
        (times + np.array(elapsed)[seconds.codes])[kept],
        client=clients.at(kept),
        path=targets.mapped(lambda target: endpoint(target, records.depth)),
        host=coded(cells["host"]).at(kept),
    )
