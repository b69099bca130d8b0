"""Masking the names that too few clients share.

No pattern tells every person or secret from a page. So a path's segment, a host or a caller is
masked until the logs show that it is no one client's own. One person may come from several
addresses, so the more a name looks personal, the more clients it takes.
"""

import fnmatch
import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from veilmine.conversations.arrays import components
from veilmine.conversations.limits import MAX_NAME_CHARACTERS
from veilmine.conversations.logs import vocabulary
from veilmine.conversations.logs.naming import MASK, NameParts
from veilmine.io.names import name_key
from veilmine_common.ragged import Floats, Ints, Mask, pair_keys, split_keys, tally

# The clients that a name needs: any name, one that may be an id, and one that probably is.
SEVERAL, _MANY, _CROWD = 5, 20, 100
# One client makes many traces, so a trace without a known client counts for less.
_TRACES_PER_CLIENT = 4
# What this share of a log's clients ask for is no one client's own.
_NEARLY_ALL = 0.9
# This many names in one place, each with clients of its own, are the values of a parameter.
_MANY_VALUES = 8
_RPC_METHOD = re.compile(r"/?(?:[a-z]\w*\.)+[A-Z]\w+/[A-Z][a-zA-Z]+")


class KeptNames:
    """The kept names are never masked: the owner's patterns, and the services of a graph."""

    def __init__(self, patterns: Iterable[str] = (), services: Iterable[str] = ()) -> None:
        either = "|".join(fnmatch.translate(name_key(pattern)) for pattern in patterns)
        self._pattern = re.compile(either) if either else None
        self._services = set(map(name_key, services))

    def has_part(self, text: str) -> bool:
        """Say whether a pattern matches this segment, host or word."""
        return bool(self._pattern and self._pattern.match(name_key(text)))

    def has(self, name: str) -> bool:
        return self.has_part(name) or bool(self._services and name_key(name) in self._services)


@dataclass(frozen=True, eq=False)
class NameUses:
    """The uses pair each name with each of its clients, once."""

    name: Ints
    client: Ints
    # For each client, whether it is one, and not just a trace or a call.
    is_known: Mask

    @classmethod
    def of(cls, name: Ints, client: Ints) -> Self:
        """Drop the repeats. A negative client stands for a trace or a call with no known client."""
        clients, codes = np.unique(client, return_inverse=True)
        return cls(*split_keys(np.unique(pair_keys(name, codes))), clients >= 0)

    def at(self, rows: Mask) -> Self:
        return type(self)(self.name[rows], self.client[rows], self.is_known)


class _NamePart(NamedTuple):
    """A name part is a text that is not plainly a service's, with the place in which it stands."""

    place: Hashable
    text: str
    is_personal: bool


def shared_callers(callers: Mapping[int, str], uses: NameUses) -> set[int]:
    """Find the callers that work for enough clients. Their keys are their numbers in `uses`."""
    return _shared({at: _NamePart("", text, False) for at, text in callers.items()}, uses)


def shown_names(
    names: Sequence[str],
    parts: Mapping[str, NameParts],
    uses: NameUses,
    clients: Collection[str],
    kept: KeptNames,
) -> list[str]:
    """Give the names with a mask for each host and segment that too few clients share."""
    judged = {at: parts[names[at]] for at in np.unique(uses.name).tolist() if names[at] in parts}
    hosts = {
        at: _NamePart(name.host.partition(".")[2], name.host.partition(".")[0], False)
        for at, name in judged.items()
        if not (_is_plain_host(name.host) or kept.has_part(name.host))
    }
    hidden = hosts.keys() - _shared(hosts, uses)
    starts = {at: name.label + (MASK if at in hidden else name.host) for at, name in judged.items()}
    paths = {
        at: name.path.split("/")[:MAX_NAME_CHARACTERS]
        for at, name in judged.items()
        if not _RPC_METHOD.fullmatch(name.path)
    }
    _mask_segments(paths, starts, uses, clients, kept)
    shown = list(names)
    for at, name in judged.items():
        if not kept.has(names[at]):
            shown[at] = starts[at] + ("/".join(paths[at]) if at in paths else name.path)
    return shown


def _is_plain_host(host: str) -> bool:
    labels = host.partition(":")[0].split(".")
    # Kubernetes names its services NAME.NAMESPACE.svc.
    is_plain = "svc" in labels[1:] or all(map(vocabulary.is_service, labels[:-2] or labels[:1]))
    return not host or is_plain


def _mask_segments(
    paths: dict[int, list[str]],
    starts: Mapping[int, str],
    uses: NameUses,
    clients: Collection[str],
    kept: KeptNames,
) -> None:
    """Mask from the left, so that what follows the masked segments is counted over all of them."""
    places: dict[int, Hashable] = {at: starts[at] for at in paths}
    for depth in range(max(map(len, paths.values()), default=0)):
        values = {}
        for at, place in places.items():
            text, before = paths[at][depth], paths[at][depth - 1] if depth else ""
            if not (vocabulary.is_route(text) or kept.has_part(text)):
                is_named = text.startswith(("~", "@")) or text.casefold() in clients
                values[at] = _NamePart(place, text, is_named or vocabulary.leads_to_person(before))
        for at in values.keys() - _shared(values, uses):
            paths[at][depth] = MASK
        deeper = [at for at in places if len(paths[at]) > depth + 1]
        numbers = _numbered((places[at], paths[at][depth].casefold()) for at in deeper)
        places = dict(zip(deeper, numbers.tolist(), strict=True))


def _shared(values: Mapping[int, _NamePart], uses: NameUses) -> set[int]:
    """Find the names whose part has as many clients as it needs."""
    if not values:
        return set()
    names = np.fromiter(values, np.int64)
    codes = _numbered((value.place, value.text.casefold()) for value in values.values())
    given = list(values.values())
    distinct = [given[at] for at in np.unique(codes, return_index=True)[1].tolist()]
    code_of = np.full(max(names.max(), uses.name.max(initial=0)) + 1, -1)
    code_of[names] = codes
    own = uses.at(code_of[uses.name] >= 0)
    value, client = split_keys(np.unique(pair_keys(code_of[own.name], own.client)))

    users = tally(value, len(distinct))
    known = tally(value[uses.is_known[client]], len(distinct))
    weight = np.asarray(known + (users - known) / _TRACES_PER_CLIENT, np.float64)
    # In a small log, no name could have several clients.
    is_universal = (users >= _NEARLY_ALL * len(uses.is_known)) & ((known > 1) | (users >= SEVERAL))
    place = _numbered(each.place for each in distinct)
    is_parameter = _is_parameter(place, value, client, weight, len(uses.is_known))
    is_shared = is_universal | (weight >= np.where(is_parameter, _MANY, SEVERAL))
    for at in np.flatnonzero(is_shared).tolist():
        is_shared[at] = known[at] >= _least_clients(distinct[at])
    return set(names[is_shared[codes]].tolist())


def _is_parameter(place: Ints, value: Ints, client: Ints, weight: Floats, everyone: int) -> Mask:
    """Mark the values that may each be one person's, beside the values of others.

    Clients go from page to page, which links them all. One person's addresses and names form a
    small group that is linked to no other, except through pages that are popular anyway.
    """
    size, is_minor = len(place), weight[value] < _MANY
    visitors, visitor = np.unique(
        pair_keys(place[value[is_minor]], client[is_minor]), return_inverse=True
    )
    group = components(size + len(visitors), value[is_minor], size + visitor, "weak")
    members = tally(group[size:], len(group))[group[:size]]
    is_apart = (members < _MANY) | (members * _NEARLY_ALL <= tally(value, size))
    values, rare = (tally(each, size)[place] for each in (place, place[weight < SEVERAL]))
    is_among_names = (2 * rare >= values) | (values >= _MANY_VALUES)
    return np.asarray(is_apart & (members < _NEARLY_ALL * everyone) & is_among_names)


def _least_clients(value: _NamePart) -> int:
    """Give the known clients that a part needs for its looks. Traces do not count here."""
    if value.is_personal or vocabulary.is_like_token(value.text):
        return _CROWD
    return (
        _MANY if vocabulary.is_like_name(value.text) or vocabulary.is_like_code(value.text) else 0
    )


def _numbered(keys: Iterable[Hashable]) -> Ints:
    numbers: dict[Hashable, int] = {}
    return np.fromiter((numbers.setdefault(key, len(numbers)) for key in keys), np.int64)
