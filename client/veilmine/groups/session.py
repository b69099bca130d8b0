"""A member's calls to the provider: joining, posting its terms, and each sum in turn.

Whatever is received is saved, and every call can be repeated. So a member can leave at any point,
and the provider can be restarted.
"""

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from veilmine.groups.keys import Roster, failed_check
from veilmine.groups.records import Membership, RunRecord
from veilmine.groups.secure_sum import SecureSum, padded_length
from veilmine.phrasing import listed
from veilmine.protocol.sealed_job import SealedJob
from veilmine_common.errors import ExchangeError, InputError, WaitingError
from veilmine_common.progress import Stage
from veilmine_common.protocol import limits
from veilmine_common.protocol.fields import Field
from veilmine_common.ragged import Words
from veilmine_common.wire import mining_pb2 as wire

# Called with the names of the members who are missing, whenever those change.
OnWaiting = Callable[[tuple[str, ...]], None]
_Found = TypeVar("_Found")

# The provider holds a call open for half a second. One that does not must not make this spin.
_LEAST_POLL_SECONDS = 0.05
# A long wait asks less often: after a tenth of the time so far, up to this.
_MOST_POLL_SECONDS = 10
_QUIET_SECONDS = 1.5


class RunGoneError(Exception):
    """The provider no longer holds the run, or another member has begun a new one."""


@dataclass
class GroupChannel:
    """A member's sealed calls about its group."""

    member: Membership
    job: SealedJob
    # Whether to wait for the other members, or to raise a `WaitingError`.
    waits: bool = True
    on_waiting: OnWaiting = lambda _: None

    def call(self, **fields: object) -> wire.GroupState:
        """Every call carries the member's entry, in case the provider has let it expire."""
        member, group = self.member, self.member.group
        call = wire.GroupCall(
            group_id=group.id,
            members=len(group.members),
            seat=member.seat,
            entry=group.entry(member.seat, member.key),
            **fields,  # type: ignore[arg-type]
        )
        return self.job.call_group(call)

    def note_roster(self, state: wire.GroupState) -> Roster | None:
        """The roster once it is whole. The first one is kept, and any other is refused."""
        member, entries = self.member, tuple(state.entries)
        if member.roster:
            pairs = zip(entries, member.roster.entries, strict=False)
            if len(entries) != len(member.group.members) or any(a and a != b for a, b in pairs):
                raise failed_check("its list of members has changed")
        elif all(entries):
            roster = Roster.checked(member.group, entries, member.seat, member.key)
            self.member = member.saved(roster=roster)
        return self.member.roster

    def roster(self) -> Roster:
        def ask() -> tuple[Roster | None, Sequence[int]]:
            state = self.call(waits=self.waits)
            absent = [seat for seat, entry in enumerate(state.entries) if not entry]
            return self.note_roster(state), absent

        return self.member.roster or self.wait_for(ask, "to join")

    def wait_for(self, ask: Callable[[], tuple[_Found | None, Sequence[int]]], what: str) -> _Found:
        """Ask until there is an answer. Until then, `ask` gives the seats that are missing."""
        group, began = self.member.group, time.monotonic()
        told: tuple[str, ...] = ()
        on_progress = self.job.connection.on_progress
        while True:
            asked_at = time.monotonic()
            found, seats = ask()
            if found is not None:
                return found
            missing = group.names_at(seats)
            if not self.waits:
                raise WaitingError(
                    f"Waiting for {listed(missing) or 'the provider'} {what}. Your part is saved: "
                    "do the same again later to go on.",
                    missing,
                )
            # Members who are all online are always a moment apart.
            if missing != told and asked_at - began >= _QUIET_SECONDS:
                self.on_waiting(told := missing)
            pause = min(max((asked_at - began) / 10, _LEAST_POLL_SECONDS), _MOST_POLL_SECONDS)
            while (left := asked_at + pause - time.monotonic()) > 0:
                time.sleep(min(left, 0.25))
                on_progress(Stage.WAITING, len(group.members) - len(missing), len(group.members))
            on_progress(Stage.WAITING, len(group.members) - len(missing), len(group.members))


class RunSession:
    """One member's part in one run. It is a `Party`, once every member's terms have come."""

    keys: SecureSum

    def __init__(self, channel: GroupChannel, roster: Roster, record: RunRecord) -> None:
        self._channel, self._roster, self._record = channel, roster, record
        # The provider knows a member's run by its terms.
        self._run, self.sums = hashlib.sha256(record.sealed_terms).digest(), 0

    def exchange_terms(self) -> list[bytes]:
        """Every member's sealed terms, by seat."""
        own, size = self._record.sealed_terms, limits.GROUP_TERMS_BYTES

        def ask() -> tuple[bytes | None, Sequence[int]]:
            state = self._channel.call(terms=own, waits=self._channel.waits)
            return state.terms or None, state.missing

        content = self._record.received("terms") or self._channel.wait_for(ask, "to start")
        terms = [content[start : start + size] for start in range(0, len(content), size)]
        if len(terms) != len(self._roster.entries):
            raise failed_check("it has dropped or invented a member")
        if terms[self._roster.seat] != own:
            raise failed_check("it answered with another run")
        self._record.keep("terms", content)
        self.keys = SecureSum(self._roster, terms, self._record.own_seed)
        return terms

    def sum(self, field: Field, vector: Words) -> Words:
        if padded_length(field, len(vector)) * field.width > limits.MAX_GROUP_SUM_BYTES:
            raise limits.too_large_a_sum()
        name = str(self.sums)
        saved = self._record.received(name)
        content = saved or self._summed(name, field, self.keys.contribution(field, vector))
        total = self.keys.total(field, len(vector), content)
        if not saved:
            self._record.keep(name, content)
        self.sums += 1
        return total

    def leave(self) -> None:
        """Tell the members who wait that this one has given the run up."""
        self._channel.call(run=self._run, leaves=True)

    def _summed(self, name: str, field: Field, contribution: bytes) -> bytes:
        channel, size = self._channel, limits.PART_BYTES
        pieces = [contribution[start : start + size] for start in range(0, len(contribution), size)]
        was_the_same = self._record.commit_to(name, contribution)
        # Two vectors under one mask would give their difference away.
        if was_the_same is False:
            raise RunGoneError
        is_sent = bool(was_the_same)

        def call(number: int, content: bytes = b"", waits: bool = False) -> wire.GroupState:
            piece = wire.SumPiece(
                step=self.sums, index=number, count=len(pieces), width=field.width, content=content
            )
            state = channel.call(run=self._run, piece=piece, waits=waits)
            if left := channel.member.group.names_at(state.left):
                raise InputError(
                    f"The run has stopped: {listed(left)} met an error, and nothing was written. "
                    "Ask what it was, and all mine again."
                )
            if state.is_gone:
                raise RunGoneError
            return state

        def ask() -> tuple[bytes | None, Sequence[int]]:
            nonlocal is_sent
            # A provider that was restored from a backup may have lost what was sent.
            if is_sent and self._roster.seat not in (state := call(0, waits=channel.waits)).missing:
                return state.total or None, state.missing
            channel.job.connection.on_progress(Stage.SENDING, 0, 0)
            # The answer to the last call is the total of the piece that it carried.
            for number in reversed(range(len(pieces))):
                state = call(number, pieces[number], waits=channel.waits and not number)
            is_sent = True
            return state.total or None, state.missing

        first = channel.wait_for(ask, "to go on")
        return b"".join([first, *(call(number).total for number in range(1, len(pieces)))])


def keeps_starting_again() -> ExchangeError:
    return ExchangeError(
        "The run had to start again several times: the provider loses it, or a member keeps "
        "changing its sales. Ask them, and mine again."
    )
