"""Which service an access log's request went to, and which requests are no calls at all."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from veilmine.conversations.logs.naming import MASK, NameParts, masked, services_of_files
from veilmine.conversations.logs.records import Records, Rows
from veilmine.io.column import Column
from veilmine_common.errors import InputError
from veilmine_common.ragged import Mask, tally

_ASSET = re.compile(
    r"(?:\.(?:gif|jpe?g|png|webp|avif|svg|ico|bmp|xbm|css|m?js|map|woff2?|[ot]tf|eot)"
    r"|^/robots\.txt)$",
    re.IGNORECASE,
)
# A monitor that visits every service in turn would look like a conversation.
_PROBE = re.compile(r"(?:/actuator)?/(?:health(?:z|-?check)?|readyz?|livez|ping|metrics)/?")
# Files are taken for copies of one server if they share this many paths, or one for each file.
_SHARED_PATHS = 8


def name_requests(
    records: Records, paths: Sequence[Path], by: str | None, keep_assets: bool
) -> tuple[Column, Mask, str]:
    """Each request's service, whether it is a call, and what named it."""
    requests = records.requests
    files, codes = np.unique(requests.files, return_inverse=True)
    names = services_of_files([paths[file] for file in files.tolist()])
    by_file = Column(codes, names).mapped(str.casefold)
    by = by or _best_naming(requests, by_file)
    if by == "host" and requests["host"].where(lambda host: not host).any():
        raise InputError("Not every line starts with a virtual host. Use --service path or file.")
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


def _host(host: str) -> NameParts:
    """A site may give each of its users a subdomain."""
    return NameParts(host=host) if host.count(".") > 1 else NameParts(host)


def _best_naming(requests: Rows, by_file: Column) -> str:
    # Addresses there are a proxy's or the clients', and would all get one name.
    hosts = requests["host"].mapped(masked)
    sites = {host.casefold().removeprefix("www.") for host in hosts.texts}
    if len(sites - {"", MASK, "localhost"}) > 1 and hosts.where(bool).all():
        return "host"
    owners = len(set(by_file.texts))
    if owners < 2:
        return "path"
    paths = requests["path"]
    served = np.unique(paths.codes.astype(np.int64) << 32 | by_file.codes)
    is_shared = tally(served >> 32, len(paths.texts)) > max(owners / 2, 1)
    is_telling = ~np.array([bool(_PROBE.fullmatch(path)) or path == "/" for path in paths.texts])
    is_enough = (is_shared & is_telling).sum() >= min(_SHARED_PATHS, owners)
    are_copies = is_enough and is_shared[paths.codes].mean() > 0.5
    return "path" if are_copies else "file"
