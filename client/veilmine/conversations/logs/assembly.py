"""From the records of every format to one list of calls."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from veilmine.conversations.logs import parents as family
from veilmine.conversations.logs.calls import NOBODY, Calls
from veilmine.conversations.logs.naming import has_address, is_address, plain_client
from veilmine.conversations.logs.records import Records
from veilmine.phrasing import counted
from veilmine.reading.column import Coder, Column
from veilmine.reading.names import name_key
from veilmine_common.ragged import Ints, Mask, Ragged


@dataclass
class Assembly:
    records: Records
    # The service at each of the owner's own addresses.
    addresses: Mapping[str, str]
    # Every service that is called, by its `name_key`.
    called: set[str]
    notes: list[str] = field(default_factory=list)
    _names: Coder = field(default_factory=Coder)
    _parties: Coder = field(default_factory=Coder)

    def spellings(self) -> list[str]:
        """What the calls' services and callers are positions in."""
        return self._names.column().texts

    def clients(self) -> list[str]:
        """Without the services among them, whose names are not to be masked."""
        texts = (text[1:] for text in self._parties.column().texts if text[0] == "c")
        return [text for text in texts if is_address(text) or text not in self.called]

    def requests(self, service: Column, is_call: Mask) -> Calls:
        rows = self.records.requests
        # The nearer address comes first, and the forwarded one, if any, last.
        both = rows["client"].mapped(lambda text: " ".join(map(plain_client, text.split())))
        nearer = both.mapped(lambda text: text.partition(" ")[0])
        forwarded = both.mapped(lambda text: text.partition(" ")[2])
        caller = self._named(nearer.mapped(self._service_at))
        is_forwarded = _is_forwarded(nearer, forwarded, rows.files)
        client = np.where(is_forwarded, self._party("c", forwarded), self._party("c", nearer))
        party = np.where(caller == NOBODY, client, NOBODY)
        untraced = np.zeros(len(rows), np.bool_)
        calls = Calls(
            self._named(service), rows.times, rows.files, party, untraced, caller, caller == NOBODY
        )
        return self._attributed(calls.at(is_call))

    def table_calls(self) -> Calls:
        rows = self.records.calls
        client, source, meant = rows["client"], rows["source"], rows["caller"]
        at_address = self._named(client.mapped(self._service_at))
        caller = np.maximum(
            self._named(source.mapped(lambda text: self._caller(text, is_meant=False))),
            self._named(meant.mapped(lambda text: self._caller(text, is_meant=True))),
        )
        party = np.where(at_address == NOBODY, self._party("c", client), NOBODY)
        for column in (source, meant):
            others = self._party("c", column.mapped(plain_client))
            party = np.where((party == NOBODY) & (caller == NOBODY), others, party)
        if (source.where(bool) & (caller == NOBODY)).any():
            self.notes.append(
                "Sources that are never called were taken for clients. If they are services, "
                "say so with --column caller=TITLE, or name their addresses with --addresses."
            )
        caller = np.where(caller == NOBODY, at_address, caller)
        trace = self._party("t", rows["trace"])
        service = self._named(rows["service"].mapped(lambda name: self.addresses.get(name, name)))
        party, is_traced = np.where(trace == NOBODY, party, trace), trace != NOBODY
        return self._attributed(
            Calls(service, rows.times, rows.files, party, is_traced, caller, caller == NOBODY)
        )

    def spans(self) -> Calls:
        rows = self.records.spans
        service, peer = self._named(rows["service"]), self._named(rows["peer"])
        parents, orphans = family.find_parents(rows, service)
        if orphans:
            self.notes.append(f"The parent of {counted(orphans, 'span')} is not in the logs.")
        times = family.after_parents(family.with_unknown_first(rows.times), parents)
        trace, yes = self._party("t", rows["trace"]), np.ones(len(rows), np.bool_)
        caller = np.where(parents < 0, NOBODY, service[parents])
        entering = Calls(service, times, rows.files, trace, yes, caller, ~yes)
        leaving = Calls(peer, times + 1, rows.files, trace, yes, service, ~yes)
        return Calls.joined(
            [entering.at(caller != service), leaving.at(family.unanswered(parents, service, peer))]
        )

    def _service_at(self, client: str) -> str:
        # Clients and services may both be numbered or lettered.
        is_service = client in self.called and len(client) > 1 and not client.isdecimal()
        return self.addresses.get(client, client if is_service else "")

    def _caller(self, text: str, is_meant: bool) -> str:
        if is_address(text) and name_key(text) not in self.called:
            text = plain_client(text)
        # What looks like an address, a host or a mailbox is a client unless it is called too.
        is_word = not (set(text) & set(".:@") or has_address(text))
        is_service = name_key(text) in self.called or (is_meant and is_word)
        return self.addresses.get(text.casefold(), text if is_service else "")

    def _attributed(self, calls: Calls) -> Calls:
        is_known = (calls.party != NOBODY) | (calls.caller != NOBODY)
        self.records.left_out["unattributed call"] += int((~is_known).sum())
        return calls.at(is_known)

    def _named(self, column: Column) -> Ints:
        return np.where(column.where(bool), self._names.codes_of(column), NOBODY)

    def _party(self, kind: str, column: Column) -> Ints:
        marked = Column(column.codes, [kind + text for text in column.texts])
        return np.where(column.where(bool), self._parties.codes_of(marked), NOBODY)


def _is_forwarded(nearer: Column, last: Column, files: Ints) -> Mask:
    """A file whose lines end in far fewer addresses than they start with names servers there."""
    has_last = last.where(bool)
    starts, ends = (
        Ragged.from_pairs(files[has_last], each.codes[has_last], int(files.max()) + 1).lengths()
        for each in (nearer, last)
    )
    return has_last & (2 * ends >= starts)[files]
