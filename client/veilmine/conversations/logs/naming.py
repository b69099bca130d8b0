"""Names for services, from paths, hosts, pods and files; and one spelling for each client.

A name that a client could have typed loses whatever is plainly an identifier. `rare_names` deals
with the rest.
"""

import ipaddress
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from veilmine.conversations.limits import MAX_NAME_CHARACTERS

# What is written in place of anything that may identify someone.
MASK = "{id}"

_IPV4 = r"\d{1,3}(?:[._-]\d{1,3}){3}"
_IPV6 = r"(?:[\da-f]{1,4}:){7}[\da-f]{1,4}|[\da-f:]{0,39}::[\da-f:.]{0,45}"
_ADDRESS = re.compile(rf"\[?(?:{_IPV4}|{_IPV6})\]?(?::\d+)?", re.IGNORECASE)
_ADDRESS_IN_NAME = re.compile(
    rf"(?<![\da-z])(?:{_IPV6})|\d{{1,3}}(?:\.\d{{1,3}}){{3}}|(?<!\d){_IPV4}(?!\.?\d)", re.IGNORECASE
)
# What is masked however many clients share it.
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
    """The parts that make up a service's name. A rare host or path is masked."""

    label: str = ""
    host: str = ""
    path: str = ""


def is_address(text: str) -> bool:
    return bool(_ADDRESS.fullmatch(text))


def has_address(text: str) -> bool:
    """Say whether an IP address is in the text, as in a URL or in a name like ip-10-1-2-3."""
    return is_address(text) or bool(_ADDRESS_IN_NAME.search(text))


def plain_client(text: str) -> str:
    """Give a client one spelling: no port, and IPv4 without its IPv6 wrapping."""
    text = text.strip().casefold()
    if ":" in text:
        found = re.fullmatch(rf"(?:::ffff:)?({_IPV4})(?::\d+)?|\[(.+)\](?::\d+)?", text)
        return found[1] or found[2] if found else text
    return "" if text == "-" else text


def network_of(client: str) -> str:
    """Give the /64 of an IPv6 address, from which one device draws ever new ones."""
    if ":" not in client:
        return client
    try:
        return str(ipaddress.IPv6Network((client.partition("%")[0], 64), strict=False))
    except ValueError:
        return client


def split_operation(operation: str, is_path: bool = False) -> NameParts:
    """Split into the words before the path, and the path. Unless `is_path`, there may be none."""
    start = found.end() if (found := _METHOD.match(operation)) else 0
    if not is_path:
        found = re.search(r"(?<!\S)[^\s/]*/\S", operation)
        start = found.start() if found else len(operation)
    return NameParts(operation[:start], "", operation[start:])


@lru_cache(maxsize=2**16)
def endpoint(target: str, depth: int | None = None) -> str:
    """Give a request's path, without its query and with identifiers masked."""
    path = re.split("[?#;]", target, maxsplit=1)[0]
    if not path.startswith("/"):
        path = re.sub(r"^(\w+ )?https?://[^/]*/?", r"\1/", path)
    # A link that went through a mailer or a proxy is often encoded twice.
    path = masked(unquote(unquote(path)))
    return "/".join(path.split("/")[: depth + 1]) if depth else path


def host_of(url: str) -> str:
    """Give the host of a URL with identifiers masked, or nothing if it is no URL."""
    found = re.match(r"https?://(?:[^/?#]*@)?([^/?#;]*)", url)
    return masked(found[1]) if found else ""


def masked(name: str) -> str:
    """Mask addresses, mailboxes, UUIDs, long numbers and tokens."""
    # Cut wide first, so that the second cut cannot leave half of an address unmasked.
    return _IDENTIFIER.sub(MASK, name[: 20 * MAX_NAME_CHARACTERS])


def client_masker(clients: Iterable[str]) -> Callable[[str], str]:
    """Make a function that masks mailboxes, phones, and these clients' addresses and host names."""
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
    """Strip the suffixes that Kubernetes adds to a pod's name."""
    return _POD_SUFFIXES.sub("", pod.strip())


def services_of_files(paths: Sequence[Path]) -> list[str]:
    """Name a service for each file, with one name for rotated logs.

    Files that are all called the same are named by their folders.
    """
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
