"""What a service is called. A name that a client could have typed loses what identifies anyone."""

import ipaddress
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from veilmine.conversations.limits import MAX_NAME_CHARACTERS

MASK = "{id}"

_IPV4 = r"\d{1,3}(?:[._-]\d{1,3}){3}"
_IPV6 = r"(?:[\da-f]{1,4}:){7}[\da-f]{1,4}|[\da-f:]{0,39}::[\da-f:.]{0,45}"
_ADDRESS = re.compile(rf"\[?(?:{_IPV4}|{_IPV6})\]?(?::\d+)?", re.IGNORECASE)
_ADDRESS_IN_NAME = re.compile(
    rf"(?<![\da-z])(?:{_IPV6})|\d{{1,3}}(?:\.\d{{1,3}}){{3}}|(?<!\d){_IPV4}(?!\.?\d)", re.IGNORECASE
)
_IDENTIFIER = re.compile(
    "|".join(
        (
            r"(?<![^/ ])@?[^/ @]+@[^/ ]+",
            r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}",
            # The two colons of a method's name, as in Cart::add, come after a word.
            rf"(?<![\da-z])(?:{_IPV6})(?![a-z])",
            _IPV4,
            r"(?<=/)\d+(?=/|$|\.[a-z]+$)",
            r"(?<![a-z\d])(?=[a-f]*\d)[\da-f]{12,}(?![a-z\d])",
            r"(?<![a-z\d])(?=[a-z]*\d)[a-z\d]{20,}",
            # Cards and phones are written in groups.
            r"\+?\d(?:[ ().+-]{0,2}\d){6,}",
            r"\d{5,}",
        )
    ),
    re.IGNORECASE,
)
# Kubernetes draws these suffixes from an alphabet without vowels.
_POD_SUFFIXES = re.compile(
    r"(?:-(?=[a-z]*\d)[a-z\d]{6,10}-[a-z\d]{5}"
    r"|(?:-[b-df-hj-np-tv-xz\d]{6,10})?-[b-df-hj-np-tv-xz\d]{5}|-\d+)$"
)
_ROTATION = re.compile(
    r"(?:[._-]\d{4}-?\d\d-?\d\d(?:[T._-]?\d+)*+|\.\d+|\.gz|[._]log|\.txt)+$", re.IGNORECASE
)
_ACCESS = re.compile(
    r"^(?:ssl[._-])?access(?:[._-]log)?(?:[._-]|\d*$)|[._-](?:ssl[._-])?access$"
    # IIS names its logs by their date or their number.
    r"|^(?:u_)?(?:ex|nc|extend|ncsa)\d+(?:_x)?$"
)
_CONTACT = re.compile(r"[\w.+%-]{1,64}@[\w.-]{1,200}\.[a-zA-Z]{2,}|\+\d(?:[ ()-]{0,2}\d){6,}")
_METHOD = re.compile(r"(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) +", re.IGNORECASE)


class NameParts(NamedTuple):
    """A service's name. Its host and its path are written only as far as clients share them."""

    label: str = ""
    host: str = ""
    path: str = ""


def is_address(text: str) -> bool:
    return bool(_ADDRESS.fullmatch(text))


def has_address(text: str) -> bool:
    """As in a URL, or in a host's name such as ip-10-1-2-3."""
    return is_address(text) or bool(_ADDRESS_IN_NAME.search(text))


def plain_client(text: str) -> str:
    """One spelling for each client: no port, and IPv4 without its IPv6 wrapping."""
    text = text.strip().casefold()
    if ":" in text:
        found = re.fullmatch(rf"(?:::ffff:)?({_IPV4})(?::\d+)?|\[(.+)\](?::\d+)?", text)
        return found[1] or found[2] if found else text
    return "" if text == "-" else text


def network_of(client: str) -> str:
    """One device draws ever new IPv6 addresses from its /64."""
    if ":" not in client:
        return client
    try:
        return str(ipaddress.IPv6Network((client.partition("%")[0], 64), strict=False))
    except ValueError:
        return client


def split_operation(operation: str, is_path: bool = False) -> NameParts:
    """Into the words before its path, and that path. Unless `is_path`, there may be none."""
    start = found.end() if (found := _METHOD.match(operation)) else 0
    if not is_path:
        found = re.search(r"(?<!\S)[^\s/]*/\S", operation)
        start = found.start() if found else len(operation)
    return NameParts(operation[:start], "", operation[start:])


@lru_cache(maxsize=2**16)
def endpoint(target: str, depth: int | None = None) -> str:
    """A request's path, without its query and with identifiers masked."""
    path = re.split("[?#;]", target, maxsplit=1)[0]
    if not path.startswith("/"):
        path = re.sub(r"^(\w+ )?https?://[^/]*/?", r"\1/", path)
    # A link that went through a mailer or a proxy is often encoded twice.
    path = masked(unquote(unquote(path)))
    return "/".join(path.split("/")[: depth + 1]) if depth else path


def host_of(url: str) -> str:
    found = re.match(r"https?://(?:[^/?#]*@)?([^/?#;]*)", url)
    return masked(found[1]) if found else ""


def masked(name: str) -> str:
    # Cut wide first, so that the second cut cannot leave half of an address unmasked.
    return _IDENTIFIER.sub(MASK, name[: 20 * MAX_NAME_CHARACTERS])


def client_masker(clients: Iterable[str]) -> Callable[[str], str]:
    """Masks mailboxes, phones, and these clients' addresses and host names."""
    known = set(clients)
    hosts = {client for client in known if "." in client and not is_address(client)}
    endings = {host.rpartition(".")[2] for host in hosts}
    lengths = sorted({len(host) for host in hosts}, reverse=True)

    def mask_address(found: re.Match[str]) -> str:
        spellings = (plain_client(found[0]), re.sub("[_-]", ".", found[0]))
        return found[0] if known.isdisjoint(spellings) else MASK

    def mask(name: str) -> str:
        name = _ADDRESS_IN_NAME.sub(mask_address, _CONTACT.sub(MASK, name))
        for label in reversed(list(re.finditer(r"(?<=\.)[^\W_]+", name))):
            end = label.end()
            if label[0].casefold() in endings and end <= len(name):
                for length in lengths:
                    if length <= end and name[end - length : end].casefold() in hosts:
                        name = name[: end - length] + MASK + name[end:]
                        break
        return name

    return mask


def service_of_pod(pod: str) -> str:
    return _POD_SUFFIXES.sub("", pod.strip())


def services_of_files(paths: Sequence[Path]) -> list[str]:
    """Rotated logs get one name. Files that are all called the same are named by their folders."""
    stems = [_ACCESS.sub("", _without_rotation(path.name)) for path in paths]
    folders = [path.absolute().parent.parts for path in paths]
    # The innermost level at which the folders differ, so that pay/logs/access.log is pay.
    levels = range(-1, -min(map(len, folders), default=0) - 1, -1)
    level = next((at for at in levels if len({parts[at] for parts in folders}) > 1), -1)
    if len(set(stems)) == 1 and len(set(folders)) > 1:
        stems = [""] * len(paths)
    return [stem or parts[level] for stem, parts in zip(stems, folders, strict=True)]


def _without_rotation(name: str) -> str:
    # The last part of an address is no rotation number.
    address = re.match(r"\d{1,3}(?:\.\d{1,3}){3}", name)
    return address[0] if address else _ROTATION.sub("", name)
