"""What a service is called. A name that a client could have typed loses what identifies anyone."""

import ipaddress
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from veilmine.conversations.limits import MAX_NAME_CHARACTERS

# MERGED: What a name looks like: plainly a service's, or perhaps a person's or a secret.
#
# Only `is_route` and `is_service` let a name be written. The other tests make that harder, so a name
# that they miss must still be shared by several clients.

# The segment after one of these is usually a person or a secret.
_PERSONAL = """
u user username people person profile member customer client patient employee staff student author
owner contact friend subscriber tenant accounts reset token invite invitation share secret key code
otp verify confirm activate unsubscribe session card phone sms voucher coupon
"""
# A name that ends in one of these is a program's.
_PROGRAMS = """
service svc api gateway proxy server worker daemon scheduler cron job batch frontend backend ingress
balancer lb bff db database cache queue broker engine controller consumer producer processor handler
generator runner webapp app web ui portal cli bot
"""
# No word here is a common name for a person, or says much about one.
_ROUTES = """
about access account action activity add address admin ads advanced alert all analytics and answer
application apply approve archive article asset assign attachment audit auth authenticate
authorization authorize availability balance basket begin billing blog booking browse buy by
calendar call callback cancel cart catalog catalogue categories category cdn cgi change chart chat
check checkout close collection comment company compare complete config configuration confirmation
connect content continue count create currency dashboard data deal default delete deliver delivery
detail device discount dispatch doc document done download draft edge edit email end error event
export faq favorite favourite feature feed feedback fetch file filter find finish first folder
follow follower following forgot form forum fraud gallery get graphql group guide head health
healthz help history home hook image import in inbox index info internal inventory invoice issue
item landing last latest ledger legal library link list live load location log login logoff logon
logout mail mailer main manage map me media menu message metric mobile monitor my new news next note
notification notifier notify oauth offer open option order out overview password patch pay payment
payroll photo ping plan policy post preference preview pricing print privacy private process prod
product project public publish purchase put query question quote rate rating read ready receipt
recommendation redirect refresh refund register registration remove report request reservation
reserve resource rest result return review root route rpc run sale save schedule search security
select send set setting setup ship shipment shipping shop show sign signin signout signup site
sitemap sso staging start stat static status step stock storage store stream submit subscribe
subscription success summary support sync tag task tax team term test thank ticket to tool topic
track tracking transaction transfer update upload validate version video view wallet warehouse
webhook welcome wiki wishlist www
at for from is not of off on or the up what where who with
envoy haproxy kafka memcached mysql nginx postgres postgresql rabbitmq redis traefik
"""
_PERSONAL_WORDS, _PROGRAM_WORDS = frozenset(_PERSONAL.split()), frozenset(_PROGRAMS.split())
_KNOWN = _PERSONAL_WORDS | _PROGRAM_WORDS | frozenset(_ROUTES.split())
_MOST_WORDS = 4

_EXTENSION = re.compile(
    r"\.(?:s?html?|php|aspx?|pl|py|ashx|asmx|jsp|do|cgi|json|xml|txt|pdf|csv)$", re.I
)
_WORD = re.compile(r"(?<![^\W_])[vV]\d\d?(?![^\W_])|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W_]+")
# A route's own placeholder, as in {name}, <int:id> or :name.
_PLACEHOLDER = re.compile(r"\{[\w:*]+\}|<[\w:]+>|:[a-zA-Z_]+")
_JOINED_PROGRAM = re.compile(r"[a-z](?:service|svc|gateway|server|worker)$")


@lru_cache(maxsize=2**16)
def is_route(segment: str) -> bool:
    """Whether it holds nothing but the usual words of paths and services."""
    if _PLACEHOLDER.fullmatch(segment) or re.fullmatch("[a-zA-Z]", segment):
        return True
    words = _words(segment)
    is_marked = segment.startswith(("~", "@"))
    return (
        segment.isascii()
        and not is_marked
        and len(words) <= _MOST_WORDS
        and all(map(_is_known, words))
    )


def is_service(name: str) -> bool:
    """The same for a caller or a host, which may also end as a program's name does."""
    words = _words(name)
    if not words or "@" in name:
        return False
    return is_program(name) or (is_route(name) and not any(map(_is_personal, words)))


def is_program(name: str) -> bool:
    last = "".join(_words(name)[-1:])
    return "@" not in name and bool(last in _PROGRAM_WORDS or _JOINED_PROGRAM.search(last))


@lru_cache(maxsize=2**12)
def leads_to_person(segment: str) -> bool:
    words = _words(segment)
    is_about_people = any(map(_is_personal, words)) and words[-1] not in _PROGRAM_WORDS
    return is_about_people and is_route(segment)


def is_like_name(text: str) -> bool:
    """As in ann.smith, ann_smith or Ann Smith."""
    pieces = re.split(r"[._+ ,\\]+", _EXTENSION.sub("", text))
    is_joined = len(pieces) > 1 and all(re.fullmatch(r"[^\W\d_][\w'-]*", each) for each in pieces)
    return is_joined and not any(map(_is_known, _words(text)))


def is_like_code(text: str) -> bool:
    """As in 7F3K-9QXA or ann1984."""
    return bool(re.search(r"\d{4}|\d\D+\d+\D+\d|\d[a-zA-Z]+\d", text))


def is_like_token(text: str) -> bool:
    """Random text changes between capitals, small letters and digits far oftener than words do."""
    runs = re.findall(r"[a-zA-Z\d]{8,}", text)
    return any(len(run) < 2.5 * len(_WORD.findall(run)) for run in runs)


def _words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(_EXTENSION.sub("", text).replace(MASK, " "))]


def _is_known(word: str) -> bool:
    return word in _KNOWN or _singular(word) in _KNOWN or bool(re.fullmatch(r"v\d+", word))


def _is_personal(word: str) -> bool:
    return word in _PERSONAL_WORDS or _singular(word) in _PERSONAL_WORDS


def _singular(word: str) -> str:
    return word.removesuffix("s") if len(word) > 3 else word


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
