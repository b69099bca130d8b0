"""Turning the records of every format into calls, which means telling services from clients.

Only a service is ever written, so a caller of whom that is not plain is taken for a client.
"""

import re
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from itertools import starmap

import numpy as np

from veilmine.conversations.arrays import components
from veilmine.conversations.logs import spans, vocabulary
from veilmine.conversations.logs.naming import (
    NameParts,
    has_address,
    is_address,
    masked,
    network_of,
    plain_client,
)
from veilmine.conversations.logs.rare_names import SEVERAL, KeptNames, NameUses, shared_callers
from veilmine.conversations.logs.records import NOBODY, Calls, LogRecords, RecordTable
from veilmine.conversations.logs.times import UNKNOWN
from veilmine.io.column import Coder, Column
from veilmine.io.names import name_key
from veilmine.phrasing import counted
from veilmine_common.ragged import Ints, Mask, Ragged, pair_keys, split_keys, tally

# These come before the text of a case, so that a client and a trace of one name stay apart.
_CLIENT, _TRACE = "c", "t"


@dataclass
class CallAssembler:
    """A call assembler numbers services, cases and clients alike across all kinds of record."""

    records: LogRecords
    # The service at each of the owner's own addresses.
    addresses: Mapping[str, str]
    kept: KeptNames
    notes: list[str] = field(default_factory=list)
    # By `name_key`: every service that is called, and the clients that are called back.
    called: set[str] = field(init=False)
    called_back: set[str] = field(init=False)
    _names: Coder = field(default_factory=Coder)
    _cases: Coder = field(default_factory=Coder)
    _people: Coder = field(default_factory=Coder)

    def __post_init__(self) -> None:
        rows = self.records.calls
        self.called_back = {
            name_key(name)
            for name in _called_back(rows)
            if not self.kept.has(name) and plain_client(name) not in self.addresses
        }
        self.called = _called(rows["service"]) - self.called_back

    def spellings(self) -> list[str]:
        """List the names in which the calls' services and callers are positions."""
        return list(self._names.column().texts)

    def clients(self) -> list[str]:
        """List the clients, less the services among them, whose names are not to be masked."""
        texts = (text[1:] for text in self._cases.column().texts if text[0] == _CLIENT)
        return [text for text in texts if is_address(text) or text not in self.called]

    def users(self) -> set[str]:
        """Give the names by which clients are known, logins among them."""
        return set(self._people.column().texts) - self.called - {""}

    def request_calls(self, service: Column, is_call: Mask) -> Calls:
        """Make calls of the access logs' requests, whose services `name_requests` has named."""
        rows = self.records.requests
        # The nearer address comes first, and the forwarded one, if any, last.
        both = rows["client"].mapped(lambda text: " ".join(map(plain_client, text.split(" "))))
        nearer = both.mapped(lambda text: text.partition(" ")[0])
        forwarded = both.mapped(lambda text: text.partition(" ")[2])
        caller = self._named(nearer.mapped(self._service_at))
        is_forwarded = _is_forwarded(nearer, forwarded, rows.files)
        client = np.where(is_forwarded, self._case(_CLIENT, forwarded), self._case(_CLIENT, nearer))
        case = np.where(caller == NOBODY, client, NOBODY)
        direct = np.where(caller == NOBODY, self._person(nearer), NOBODY)
        person = self._with_logins(
            np.where(is_forwarded, self._person(forwarded), direct), rows["user"]
        )
        untraced, is_timed = np.zeros(len(rows), np.bool_), caller == NOBODY
        calls = Calls(
            self._named(service), rows.times, rows.files, case, untraced, caller, is_timed, person
        )
        return self._attributed(calls.at(is_call))

    def table_calls(self) -> Calls:
        """Make calls of the rows of call tables."""
        rows = self.records.calls
        client, source, meant = rows["client"], rows["source"], rows["caller"]
        at_address = self._named(client.mapped(self._service_at))
        person = np.where(at_address == NOBODY, self._person(client), NOBODY)
        person = self._with_logins(person, rows["user"])
        services = self._services_among(meant, person)
        programs = self._programs_among(source)
        caller = np.maximum(
            self._named(source.mapped(lambda text: self._caller(text, programs))),
            self._named(meant.mapped(lambda text: self._caller(text, services))),
        )
        case = np.where(at_address == NOBODY, self._case(_CLIENT, client), NOBODY)
        for column in (source, meant):
            is_client = column.where(bool) & (caller == NOBODY)
            others = column.mapped(plain_client)
            case = np.where((case == NOBODY) & is_client, self._case(_CLIENT, others), case)
            person = np.where(is_client, self._with_logins(person, others, is_client), person)
            if (is_client & ~column.where(is_address)).any():
                self.notes.append(
                    "Callers that are not plainly services were taken for clients, and are not "
                    "written. Name any that are services with `keep_names=` or `addresses=`."
                )
        caller = np.where(caller == NOBODY, at_address, caller)
        trace = self._case(_TRACE, rows["trace"])
        service = self._named(rows["service"].mapped(lambda name: self.addresses.get(name, name)))
        case, is_traced = np.where(trace == NOBODY, case, trace), trace != NOBODY
        is_timed = caller == NOBODY
        return self._attributed(
            Calls(service, rows.times, rows.files, case, is_traced, caller, is_timed, person)
        )

    def span_calls(self) -> Calls:
        """Make calls of the spans that enter a service, that name a peer, or that have links."""
        rows = self.records.spans
        service, trace = self._named(rows["service"]), self._case(_TRACE, rows["trace"])
        parents, orphans = spans.find_parents(rows, service)
        if orphans:
            self.notes.append(f"The parent of {counted(orphans, 'span')} is not in the logs.")
        # A span without a time follows its parent at once.
        times = spans.times_after_parents(np.where(rows.times == UNKNOWN, 0, rows.times), parents)
        sources, targets = self._links(service, trace)
        is_call = service[sources] != service[targets]
        has_peer = rows["peer"].where(bool) | rows["host"].where(bool)
        peer = self._peers(spans.unanswered(parents, service, has_peer, sources[is_call]))
        peer[peer == service] = NOBODY
        senders = rows["sender"].mapped(lambda name: name * self._is_service(name))
        sender = self._named(senders)
        sender[sender == service] = NOBODY
        sender[targets] = NOBODY
        caller = np.where(parents < 0, sender, service[parents])
        users = np.full(int(trace.max()) + 1, NOBODY)
        np.maximum.at(users, trace, self._person(rows["user"].mapped(plain_client)))

        def calls(own: Ints, callers: Ints, services: Ints, at: Ints) -> Calls:
            case, yes = trace[own], np.ones(len(own), np.bool_)
            return Calls(services, at, rows.files[own], case, yes, callers, ~yes, users[case])

        parts, is_own = [], np.ones(len(rows), np.bool_)
        if len(sources):
            linked, is_moved = spans.LinkedSpans(
                trace, service, times, parents, peer, sources, targets
            ).calls()
            parts, is_own = [calls(*linked.T)], ~is_moved
        entering = np.flatnonzero(is_own & (caller != service))
        leaving = np.flatnonzero(is_own & (peer != NOBODY))
        return Calls.joined(
            [
                calls(entering, caller[entering], service[entering], times[entering]),
                calls(leaving, service[leaving], peer[leaving], times[leaving] + 1),
                *parts,
            ]
        )

    def _links(self, service: Ints, trace: Ints) -> tuple[Ints, Ints]:
        sources, targets = spans.find_links(self.records.spans, self.records.links, service)
        if lost := int((sources < 0).sum()):
            self.notes.append(f"The other end of {counted(lost, 'link')} is not in the logs.")
        # A service may link each of its traces to the one before, which is no call.
        is_sequel = (service[sources] == service[targets]) & (trace[sources] != trace[targets])
        kept = (sources >= 0) & ~is_sequel
        return sources[kept], targets[kept]

    def _peers(self, is_unanswered: Mask) -> Ints:
        """Name the service that each of these spans called."""
        rows = self.records.spans
        peers, hosts = (rows[title].at(is_unanswered) for title in ("peer", "host"))
        keys, codes = np.unique(pair_keys(peers.codes, hosts.codes), return_inverse=True)
        sides = [
            (peers.texts[peer], re.sub(r"(?<=[^:\d]):\d+$", "", plain_client(hosts.texts[host])))
            for peer, host in zip(*split_keys(keys), strict=True)
        ]
        traced = {name_key(name): name for name in rows["service"].texts}
        # Databases that have only an address are numbered, which keeps them apart without it.
        unnamed: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for peer, host in sorted(sides):
            if peer and has_address(host) and host not in self.addresses:
                unnamed[peer].setdefault(host, len(unnamed[peer]) + 1)

        def name(peer: str, host: str) -> str:
            if own := self.addresses.get(host or plain_client(peer)):
                return own
            if has_address(peer or host):
                return ""
            if has_address(host):
                return f"{peer} {unnamed[peer][host]}" if len(unnamed[peer]) > 1 else peer
            if peer:
                return f"{peer} {host}".strip()
            # The other side's span may have been lost.
            short = host.partition(".")[0] if ".svc" in host else host
            return traced.get(short) or self.records.name(NameParts(host=masked(host)))

        found = np.full(len(rows), NOBODY)
        found[is_unanswered] = self._named(Column(codes, list(starmap(name, sides))))
        self.records.left_out["unnamed peer"] += int((found[is_unanswered] == NOBODY).sum())
        return found

    def _is_service(self, caller: str) -> bool:
        is_named = self.kept.has(caller) or vocabulary.is_service(caller)
        return is_named and not has_address(caller)

    def _services_among(self, callers: Column, person: Ints) -> set[str]:
        """Find the callers that are plainly services, or that work for several clients."""
        names = {at: text for at, text in enumerate(callers.texts) if not has_address(text)}
        uses = NameUses.of(callers.codes[person != NOBODY], person[person != NOBODY])
        plain = {
            text
            for text in names.values()
            if self._is_service(text)
            or (text in self.records.declared_services and "@" not in text)
        }
        others = {
            at: text
            for at, text in names.items()
            if text and text not in plain and name_key(text) not in self.called
        }
        return plain | {others[at] for at in shared_callers(others, uses)}

    def _programs_among(self, sources: Column) -> set[str]:
        """Find the sources that are named as programs.

        Beside a client or a trace, a source such as `web` may only say how a visit came in. There
        it counts only if some source is called too.
        """
        rows = self.records.calls
        is_alone = ~(rows["client"].where(bool) | rows["trace"].where(bool))
        has_callers = any(name_key(text) in self.called for text in sources.texts if text)
        codes = np.unique(sources.codes[is_alone | has_callers]).tolist()
        names = (sources.texts[code] for code in codes)
        return {name for name in names if vocabulary.is_program(name) and not has_address(name)}

    def _service_at(self, client: str) -> str:
        """Name the service that stands in the place of a client, or nothing if it is a client."""
        # Clients and services may both be numbered or lettered.
        is_service = client in self.called and len(client) > 1 and not client.isdecimal()
        return self.addresses.get(client, client if is_service else "")

    def _caller(self, text: str, services: Container[str]) -> str:
        """Name the service that made a call, or nothing if a client did."""
        if is_address(text) and name_key(text) not in self.called:
            text = plain_client(text)
        is_kept = self.kept.has(text) and not has_address(text)
        is_service = name_key(text) in self.called or text in services or is_kept
        return self.addresses.get(text.casefold(), text if is_service else "")

    def _person(self, clients: Column) -> Ints:
        return np.where(
            clients.where(bool), self._people.codes_of(clients.mapped(network_of)), NOBODY
        )

    def _with_logins(self, person: Ints, logins: Column, rows: Mask | bool = True) -> Ints:
        """Make a login one client from every address, with the calls from those before it."""
        user = np.where(rows, self._person(logins.mapped(plain_client)), NOBODY)
        owner = np.append(np.arange(len(self._people.column().texts), dtype=np.int32), NOBODY)
        is_both = (user != NOBODY) & (person != NOBODY)
        owner[person[is_both]] = user[is_both]
        return np.where(user == NOBODY, owner[person], user).astype(np.int32)

    def _attributed(self, calls: Calls) -> Calls:
        """Leave out the calls that have neither a case nor a caller."""
        is_known = (calls.case != NOBODY) | (calls.caller != NOBODY)
        self.records.left_out["unattributed call"] += int((~is_known).sum())
        return calls.at(is_known)

    def _named(self, column: Column) -> Ints:
        return np.where(column.where(bool), self._names.codes_of(column), NOBODY)

    def _case(self, kind: str, column: Column) -> Ints:
        marked = Column(column.codes, [kind + text for text in column.texts])
        return np.where(column.where(bool), self._cases.codes_of(marked), NOBODY)


def _called(service: Column) -> set[str]:
    """Give the keys of the services that are called.

    Where services have names, a call to a bare address may be one back to a client.
    """
    are_named = 2 * service.where(is_address).sum() <= len(service.codes)
    return {name_key(name) for name in service.texts if not (are_named and is_address(name))}


def _called_back(rows: RecordTable) -> list[str]:
    """Find the clients among the names that a table has on both sides of its calls.

    A login is one. Any other has few callers, and shows two of three signs: it called before it was
    called, its own calls lead to all that call it, and it is named as a person is. Where people so
    named are called back, others so named may be called without ever calling.
    """
    coder = Coder()
    coder.add([""])
    service, *sides = (
        coder.codes_of(rows[title].mapped(plain_client))
        for title in ("service", "client", "source", "caller")
    )
    names = coder.column().texts
    size, is_calling = len(names), np.zeros(len(names), np.bool_)
    for side in sides:
        is_calling[side[side > 0]] = True
    users = set(rows["user"].mapped(plain_client).texts) - {""}
    if not is_calling[service].any() and users.isdisjoint(names):
        return []

    rank = np.empty(len(rows), np.int64)
    rank[np.argsort(rows.times, kind="stable")] = np.arange(len(rows))
    first_called, first_calling = np.full((2, size), len(rows))
    np.minimum.at(first_called, service, rank)
    for side in sides:
        np.minimum.at(first_calling, side, rank)
    keys = [pair_keys(side, service)[(side > 0) & (side != service)] for side in sides]
    source, destination = split_keys(np.unique(np.concatenate(keys)))
    cycle = components(size, source, destination, "strong")
    is_enclosed = tally(destination[cycle[source] != cycle[destination]], size) == 0
    signs = is_enclosed.astype(np.int64) + (first_calling < first_called)
    has_few_callers = (first_called < len(rows)) & (tally(destination, size) < SEVERAL)
    clients = users | {
        names[at]
        for at in np.flatnonzero(has_few_callers & is_calling).tolist()
        if signs[at] + vocabulary.is_like_name(names[at]) > 1
    }
    if any(map(vocabulary.is_like_name, clients.intersection(names))):
        only_called = (names[at] for at in np.flatnonzero(has_few_callers & ~is_calling).tolist())
        clients |= set(filter(vocabulary.is_like_name, only_called))
    spellings = (name for name in rows["service"].texts if plain_client(name) in clients)
    # Clients and services may both be numbered.
    return [name for name in spellings if not (vocabulary.is_service(name) or name.isdecimal())]


def _is_forwarded(nearer: Column, last: Column, files: Ints) -> Mask:
    """Mark the requests whose last address is the real client.

    A file whose lines end in far fewer addresses than they start with names servers there.
    """
    has_last = last.where(bool)
    starts, ends = (
        Ragged.from_pairs(files[has_last], each.codes[has_last], int(files.max()) + 1).lengths()
        for each in (nearer, last)
    )
    return has_last & (2 * ends >= starts)[files]
