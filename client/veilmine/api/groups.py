"""Making a group, joining it and asking after it. `mine(group=...)` mines with it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from veilmine.groups.keys import Group
from veilmine.groups.records import Membership, membership_in, read_group
from veilmine.groups.session import GroupChannel
from veilmine.io.names import split_names
from veilmine.phrasing import listed
from veilmine.protocol.channel import connect
from veilmine.protocol.consent import read_invite
from veilmine.protocol.sealed_job import SealedJob
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike, check_output, staged
from veilmine_common.progress import ignore_progress


@dataclass(frozen=True)
class GroupStatus:
    """Where a group stands, as its provider tells it to one member."""

    members: tuple[str, ...]
    own_name: str
    provider: str
    not_joined: tuple[str, ...]
    # Of the roster, once all have joined. Every member must see the same.
    fingerprint: str | None
    # The members that a run under way is waiting for, and the sums that it has finished.
    waiting_for: tuple[str, ...]
    sums_done: int
    # Whether this member has a run to go on with.
    has_run: bool

    def summary(self) -> str:
        """A sentence on what happens next."""
        if self.not_joined:
            return f"Waiting for {listed(self.not_joined)} to join."
        if self.waiting_for:
            return f"A run is under way, and waits for {listed(self.waiting_for)} to mine."
        if self.has_run:
            return "Your run can go on: mine the same sales again, at the same thresholds."
        return "All have joined. Each member now mines its own sales, at the same thresholds."


@dataclass(frozen=True)
class GroupDescription:
    """What this machine knows of a group, without asking its provider."""

    members: tuple[str, ...]
    # Both are None until it has been joined from here.
    own_name: str | None
    provider: str | None


def describe_group(group: PathLike) -> GroupDescription:
    """Read a GROUP file, and this owner's place in it. Nothing leaves the machine."""
    found = read_group(group)
    if member := Membership.load(found):
        return GroupDescription(found.members, member.name, str(member.invite.address))
    return GroupDescription(found.members, None, None)


def create_group(members: str | Iterable[str], output: PathLike) -> tuple[str, ...]:
    """Write a new GROUP file for these members, and return their names.

    It holds the group's secret. Pass it to the members privately, and never through the provider.
    """
    names = split_names(members) if isinstance(members, str) else map(str, members)
    group, path = Group.generate(names), Path(output)
    check_output(path)
    if path.exists():
        raise InputError(f"{path} exists, and may be another group's secret. Choose another name.")
    with staged(path, private=True) as draft:
        draft.write_bytes(group.to_json().encode())
    return group.members


def join_group(group: PathLike, name: str, provider: PathLike) -> GroupStatus:
    """Make this member's own key, and publish it at the provider whose invite is given.

    Joining again keeps the key and takes the new invite.
    """
    joined, invite = read_group(group), read_invite(provider)
    seat = joined.seat_of(name)
    if member := Membership.load(joined):
        if member.seat != seat:
            raise InputError(
                f"You have joined this group as {member.name}. Each member joins from its own "
                "computer or account, so that it alone has its key."
            )
        status = _status(Membership(joined, seat, member.key, invite, member.roster))
        membership_in(group).saved(invite=invite)
        return status
    # The key is safe on disk before the provider hears of it.
    member = Membership(joined, seat, X25519PrivateKey.generate(), invite).saved()
    try:
        return _status(member)
    except InputError:
        member.delete()
        raise


def group_status(group: PathLike) -> GroupStatus:
    """Ask the provider who has joined, and whom a run is waiting for."""
    return _status(membership_in(group))


def _status(member: Membership) -> GroupStatus:
    group = member.group
    with connect(member.invite, ignore_progress) as connection:
        channel = GroupChannel(member, SealedJob(connection))
        state = channel.call()
    roster = channel.note_roster(state)
    absent = (seat for seat, entry in enumerate(state.entries) if not (entry or roster))
    return GroupStatus(
        members=group.members,
        own_name=member.name,
        provider=str(member.invite.address),
        not_joined=group.names_at(absent),
        fingerprint=roster.fingerprint if roster else None,
        waiting_for=group.names_at(state.missing),
        sums_done=state.step,
        has_run=member.has_run(),
    )
