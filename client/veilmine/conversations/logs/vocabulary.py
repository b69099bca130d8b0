"""What a name looks like: plainly a service's, or perhaps a person's or a secret.

Only `is_route`, `is_service` and `is_program` let a name be written. The other tests make that
harder, so a name that they miss must still be shared by several clients.
"""

import re
from functools import lru_cache

from veilmine.conversations.logs.naming import MASK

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
    """Say whether a segment holds nothing but the usual words of paths and services."""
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
    """Say whether a caller or a host is named as a program, or in usual words that name nobody."""
    words = _words(name)
    if not words or "@" in name:
        return False
    return is_program(name) or (is_route(name) and not any(map(_is_personal, words)))


def is_program(name: str) -> bool:
    """Say whether a name ends as a program's does, as in zephyr-service."""
    last = "".join(_words(name)[-1:])
    return "@" not in name and bool(last in _PROGRAM_WORDS or _JOINED_PROGRAM.search(last))


@lru_cache(maxsize=2**12)
def leads_to_person(segment: str) -> bool:
    """Say whether the next segment is usually a person or a secret, as after `users`."""
    words = _words(segment)
    is_about_people = any(map(_is_personal, words)) and words[-1] not in _PROGRAM_WORDS
    return is_about_people and is_route(segment)


def is_like_name(text: str) -> bool:
    """Say whether it looks like ann.smith, ann_smith or Ann Smith."""
    pieces = re.split(r"[._+ ,\\]+", _EXTENSION.sub("", text))
    is_joined = len(pieces) > 1 and all(re.fullmatch(r"[^\W\d_][\w'-]*", each) for each in pieces)
    return is_joined and not any(map(_is_known, _words(text)))


def is_like_code(text: str) -> bool:
    """Say whether it looks like 7F3K-9QXA or ann1984."""
    return bool(re.search(r"\d{4}|\d\D+\d+\D+\d|\d[a-zA-Z]+\d", text))


def is_like_token(text: str) -> bool:
    """Say whether it looks random: it mixes capitals, small letters and digits as words do not."""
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
