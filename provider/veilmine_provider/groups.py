"""The provider's part in a group: it passes on keys and terms, and adds masked vectors.

It can read none of them. Each call is one transaction, and can be repeated without harm.
"""

import hashlib
import threading
import time

from veilmine_common.errors import InputError, LimitError, malformed
from veilmine_common.protocol import limits, transport
from veilmine_common.protocol.envelope import Direction, Opener, Sealer
from veilmine_common.protocol.fields import FIELD_OF_WIDTH
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.limits import MAX_SEATS_PER_TENANT, ProviderLimits
from veilmine_provider.logs import log
from veilmine_provider.quotas import Quotas
from veilmine_provider.storage.groups import GroupRow, Seat, SumPiece
from veilmine_provider.storage.ledger import Usage
from veilmine_provider.storage.store import Store

_WAIT_SECONDS = 0.5


class GroupService:
    """The answers to the call `Group`."""

    def __init__(self, store: Store, limits: ProviderLimits) -> None:
        self._store, self._tables, self._limits = store, store.groups, limits
        self._quotas = Quotas(store, limits)
        # Notified when a roster, a run's terms or a sum has become whole, or a member has left.
        self._changed = threading.Condition()

    def answer(self, tenant: str, request: wire.GroupRequest) -> wire.GroupResponse:
        key = self._store.keyring.unwrap(request.header, is_new_round=True)
        opener = Opener(key, Direction.REQUEST, request.header.name.round)
        call = transport.parse(wire.GroupCall, b"".join(opener.open_all(request.batches)))
        _check(call)
        deadline = time.monotonic() + _WAIT_SECONDS * call.waits
        with self._changed:
            with self._store.ledger.transaction():
                has_changed = self._apply(tenant, call)
            if has_changed:
                self._changed.notify_all()
            while _must_wait(call, state := self._state(call)) and time.monotonic() < deadline:
                self._changed.wait(deadline - time.monotonic())
        sealer = Sealer(key, Direction.REPLY, request.header.name.round, opener.digest)
        return wire.GroupResponse(batches=sealer.seal_all([state]))

    def _apply(self, tenant: str, call: wire.GroupCall) -> bool:
        """Store what the call brings, and tell whether anyone who waits should look again."""
        tables, id_ = self._tables, call.group_id
        group = tables.find(id_) or tables.add(id_, call.members)
        if group.members != call.members:
            raise malformed("the group has another number of members")
        # Not at every call, as each write waits for the disk.
        if self._store.clock.now() - group.used_at > min(self._limits.retention_seconds / 10, 60):
            tables.touch(id_)
        seats = tables.seats(id_)
        is_new = call.seat not in seats
        own = seats[call.seat] = seats.get(call.seat) or self._seat(tenant, call)
        if own.tenant.lower() != tenant.lower() or own.entry != call.entry:
            raise InputError(
                "That member has joined with another key or another tenant's invite. "
                "Check the name. If its private folder is lost, the members need a new group."
            )
        if call.terms and call.terms not in (own.terms, own.next_terms):
            self._charge(tenant, len(call.terms), is_first=True)
            seats[own.seat] = own._replace(next_terms=call.terms)
            tables.put_seat(id_, seats[own.seat])
            if sum(bool(each.next_terms) for each in seats.values()) == group.members:
                tables.start_run(id_)
                log("group began a run", members=group.members)
            return True
        if _is_in_run(call, own) and call.leaves:
            tables.put_seat(id_, own._replace(has_left=True))
            return True
        if _is_in_run(call, own) and call.piece.content and call.piece.step == group.step:
            return self._add(tenant, call, group)
        return is_new

    def _seat(self, tenant: str, call: wire.GroupCall) -> Seat:
        if self._tables.seat_count(tenant) >= MAX_SEATS_PER_TENANT:
            raise LimitError(f"You are in {MAX_SEATS_PER_TENANT} groups there, which is the limit.")
        self._charge(tenant, len(call.entry), is_first=True)
        seat = Seat(call.seat, tenant, call.entry, None, None, has_left=False)
        self._tables.put_seat(call.group_id, seat)
        return seat

    def _add(self, tenant: str, call: wire.GroupCall, group: GroupRow) -> bool:
        """Add a piece to the open sum, and tell whether that is now whole."""
        tables, id_, sent = self._tables, call.group_id, call.piece
        field, pieces = FIELD_OF_WIDTH[sent.width], tables.pieces(id_, group.step)
        elements = field.decode(sent.content)
        form = SumPiece(sent.index, sent.count, sent.width, len(sent.content), bytes(group.members))
        piece = pieces.get(sent.index, form)
        if piece.size != form.size or any(each[1:3] != form[1:3] for each in pieces.values()):
            raise malformed("a contribution has another size than another member's")
        if piece.contributed[call.seat]:
            return False
        self._quotas.check_sizes(tenant, (sent.count - 1) * limits.PART_BYTES + piece.size)
        if sent.index in pieces:
            elements = (
                elements + field.decode(tables.total(id_, group.step, sent.index))
            ) % field.prime
        else:
            self._quotas.check_room(tenant, piece.size)
        is_first = not any(each.contributed[call.seat] for each in pieces.values())
        self._charge(tenant, piece.size, is_first)
        contributed = bytearray(piece.contributed)
        contributed[call.seat] = 1
        pieces[sent.index] = piece._replace(contributed=bytes(contributed))
        tables.put_piece(id_, group.step, pieces[sent.index], field.encode(elements), tenant)
        if _missing(pieces, group.members):
            return False
        tables.close_sum(id_, group.step)
        log(
            "group finished a sum",
            step=group.step,
            bytes=sum(each.size for each in pieces.values()),
        )
        return True

    def _charge(self, tenant: str, size: int, is_first: bool) -> None:
        """Joining, posting terms and contributing to a sum each count as one round."""
        if is_first:
            self._quotas.check_day(tenant)
        usage = Usage(begun=is_first, rounds=is_first, request_bytes=size, reply_bytes=size)
        self._store.ledger.usage.charge(tenant, usage)

    def _state(self, call: wire.GroupCall) -> wire.GroupState:
        group, seats = self._tables.find(call.group_id), self._tables.seats(call.group_id)
        if not group or call.seat not in seats:
            return wire.GroupState(is_gone=True)
        places, own = range(group.members), seats[call.seat]
        not_ready = [at for at in places if at not in seats or not seats[at].next_terms]
        if call.terms == own.terms:
            return wire.GroupState(terms=b"".join(seats[at].terms or b"" for at in places))
        if call.terms:
            return wire.GroupState(missing=not_ready)
        pieces = self._tables.pieces(call.group_id, group.step)
        missing = _missing(pieces, group.members)
        if not call.run:
            is_open = bool(pieces) and not any(each.has_left for each in seats.values())
            return wire.GroupState(
                entries=[seats[at].entry if at in seats else b"" for at in places],
                missing=not_ready if len(not_ready) < group.members else missing * is_open,
                step=group.step,
            )
        if not _is_in_run(call, own) or call.piece.step not in (group.step - 1, group.step):
            return wire.GroupState(is_gone=True)
        if call.piece.step < group.step:
            return wire.GroupState(
                total=self._tables.total(call.group_id, call.piece.step, call.piece.index)
            )
        return wire.GroupState(
            missing=missing,
            left=[at for at in missing if seats[at].has_left],
            is_gone=any(seats[at].next_terms for at in missing),
        )


def _check(call: wire.GroupCall) -> None:
    """Refuse a call whose sizes no member's would have."""
    if (
        not limits.MIN_GROUP_MEMBERS <= call.members <= limits.MAX_GROUP_MEMBERS
        or call.seat >= call.members
    ):
        raise malformed(
            f"a group has {limits.MIN_GROUP_MEMBERS} to {limits.MAX_GROUP_MEMBERS} seats"
        )
    sizes = len(call.group_id), len(call.entry), len(call.terms) or limits.GROUP_TERMS_BYTES
    if sizes != (limits.GROUP_ID_BYTES, limits.GROUP_ENTRY_BYTES, limits.GROUP_TERMS_BYTES):
        raise malformed("a group's id, key or terms have the wrong size")
    if not call.HasField("piece"):
        return
    piece, size = call.piece, len(call.piece.content)
    if piece.count * limits.PART_BYTES > limits.MAX_GROUP_SUM_BYTES:
        raise limits.too_large_a_sum()
    is_short = 0 < size < limits.PART_BYTES and piece.index + 1 < piece.count
    if (
        piece.width not in FIELD_OF_WIDTH
        or piece.index >= piece.count
        or is_short
        or size > limits.PART_BYTES
    ):
        raise malformed("a contribution is not in whole pieces of a known field")


def _is_in_run(call: wire.GroupCall, seat: Seat) -> bool:
    return seat.terms is not None and call.run == hashlib.sha256(seat.terms).digest()


def _missing(pieces: dict[int, SumPiece], members: int) -> list[int]:
    """The seats that have not yet sent every piece of a sum."""
    is_begun = bool(pieces) and len(pieces) == next(iter(pieces.values())).parts
    return [
        seat
        for seat in range(members)
        if not (is_begun and all(each.contributed[seat] for each in pieces.values()))
    ]


def _must_wait(call: wire.GroupCall, state: wire.GroupState) -> bool:
    if state.entries:
        return not all(state.entries)
    return bool(state.missing) and not (state.left or state.is_gone or call.leaves)
