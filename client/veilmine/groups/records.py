"""A member's private files: its key and roster, the run under way, and the periods counted.

groups/ID/member.json     its seat, its key, its invite, and the roster once that is whole
groups/ID/run-INPUTS/     the unfinished run: its terms, and a pair of files for each sum
groups/ID/lock            held while this member mines
groups/periods/NAME.npz   each period that any group has counted
"""

import json
import secrets
import shutil
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from veilmine.groups.keys import KEY_BYTES, Group, Roster, digest_of
from veilmine.groups.overlap import BasketFingerprints
from veilmine.groups.periods import Period
from veilmine.settings import settings_folder
from veilmine_common.errors import InputError
from veilmine_common.files import (
    PathLike,
    locked,
    make_private_folder,
    read_input,
    staged,
    sync_folder,
)
from veilmine_common.protocol.invite import Invite

_VERSION = 1
_MAX_GROUP_BYTES = 2**16
_DIGEST_BYTES = 32


class UnsavedError(InputError):
    """A private file could not be written. The run can go on once that is mended."""


def read_group(path: PathLike) -> Group:
    return Group.from_json(read_input(Path(path), _MAX_GROUP_BYTES), str(Path(path)))


@dataclass(frozen=True)
class Membership:
    """This owner's place in one group."""

    group: Group
    seat: int
    key: X25519PrivateKey = field(repr=False)
    invite: Invite
    roster: Roster | None = None

    @classmethod
    def load(cls, group: Group) -> Self | None:
        if not (path := _folder(group) / "member.json").exists():
            return None
        with _reading(path, "Restore it from a backup, or have the members make a new group."):
            fields = _versioned(path.read_bytes())
            key = X25519PrivateKey.from_private_bytes(bytes.fromhex(fields["key"]))
            invite = Invite.from_json(fields["invite"].encode(), str(path))
            seat, entries = range(len(group.members))[fields["seat"]], fields["roster"]
            roster = entries and Roster(group, tuple(map(bytes.fromhex, entries)), seat, key)
            return cls(group, seat, key, invite, roster or None)

    @property
    def name(self) -> str:
        return self.group.members[self.seat]

    def saved(self, **changes: Any) -> Self:
        member = replace(self, **changes)
        fields = {
            "version": _VERSION,
            "seat": member.seat,
            "key": member.key.private_bytes_raw().hex(),
            "invite": member.invite.to_json(indent=None),
            "roster": [entry.hex() for entry in member.roster.entries] if member.roster else [],
        }
        _write(_folder(self.group) / "member.json", json.dumps(fields, indent=2).encode())
        return member

    def delete(self) -> None:
        shutil.rmtree(_folder(self.group))

    @contextmanager
    def mining_alone(self) -> Iterator[None]:
        """Keep this member's other commands out, since each would give up the other's run."""
        with ExitStack() as held:
            try:
                held.enter_context(locked(_folder(self.group) / "lock", wait=False))
            except TimeoutError:
                raise InputError(
                    f"Another command is already mining with this group as {self.name}. "
                    "Let it finish, or stop it first."
                ) from None
            yield

    def has_run(self) -> bool:
        return any(_folder(self.group).glob("run-*/run.json"))


def membership_in(path: PathLike) -> Membership:
    """This owner's place in the group of a GROUP file."""
    if not (member := Membership.load(read_group(path))):
        raise InputError(
            f"You have not joined the group in {path}. "
            "Run `veilmine group join GROUP --as NAME --provider INVITE`."
        )
    return member


@dataclass(frozen=True)
class RunRecord:
    """An unfinished run. Resuming works through its saved totals, and then goes on."""

    folder: Path
    own_seed: bytes = field(repr=False)
    sealed_terms: bytes

    @classmethod
    def resumed_or_new(cls, group: Group, inputs: bytes, sealed_terms: bytes) -> Self:
        """The run with these inputs. Any other is given up, and so is one that is damaged."""
        folder = _folder(group) / f"run-{inputs[:8].hex()}"
        for other in set(_folder(group).glob("run-*")) - {folder}:
            shutil.rmtree(other)
        if record := cls._if_whole(folder):
            return record
        shutil.rmtree(folder, ignore_errors=True)
        seed = secrets.token_bytes(KEY_BYTES)
        fields = {
            "version": _VERSION,
            "seed": seed.hex(),
            "terms": sealed_terms.hex(),
            "digest": digest_of(seed, sealed_terms).hex(),
        }
        _write(folder / "run.json", json.dumps(fields).encode())
        return cls(folder, seed, sealed_terms)

    @classmethod
    def _if_whole(cls, folder: Path) -> Self | None:
        """Damage must be found here, or it would later look like the provider's tampering."""
        with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            fields = _versioned((folder / "run.json").read_bytes())
            seed, terms = bytes.fromhex(fields["seed"]), bytes.fromhex(fields["terms"])
            saved = (path.read_bytes() for path in folder.glob("*.received"))
            if fields["digest"] == digest_of(seed, terms).hex() and all(
                each[:_DIGEST_BYTES] == digest_of(each[_DIGEST_BYTES:]) for each in saved
            ):
                return cls(folder, seed, terms)
        return None

    def received(self, name: str) -> bytes | None:
        path = self.folder / f"{name}.received"
        return path.read_bytes()[_DIGEST_BYTES:] if path.exists() else None

    def keep(self, name: str, content: bytes) -> None:
        _write(self.folder / f"{name}.received", digest_of(content) + content)

    def commit_to(self, name: str, contribution: bytes) -> bool | None:
        """Note a contribution before it is sent. Tell whether any earlier one was the same."""
        path, digest = self.folder / f"{name}.sent", digest_of(contribution)
        if path.exists():
            return path.read_bytes() == digest
        _write(path, digest)
        return None

    def delete(self) -> None:
        # This file first, so that what a crash leaves is no run.
        (self.folder / "run.json").unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)


def known_periods() -> list[Period]:
    """Those of every group, the oldest first."""
    periods = []
    for path in _periods_folder().glob("*.npz"):
        advice = "Restore it from a backup: without it, a run could give a shop's counts away."
        with _reading(path, advice), path.open("rb") as file, np.load(file) as arrays:
            fields = _versioned(arrays["fields"].tobytes())
            periods.append(
                Period(
                    fields["roster"],
                    fields["date"],
                    tuple(fields["digests"]),
                    BasketFingerprints(arrays["baskets"], arrays["days"]),
                    Counter(fields["counts"]),
                    fields["shape"],
                    dict(fields["products"]),
                    frozenset(map(tuple, fields["counted"])),
                    tuple(fields["first_beside"]),
                    frozenset(map(tuple, fields["first_counted"])),
                )
            )
    return sorted(periods, key=lambda period: period.date)


def keep_period(period: Period) -> None:
    fields = {
        "version": _VERSION,
        "roster": period.roster,
        "date": period.date,
        "digests": period.digests,
        "counts": period.counts,
        "shape": period.shape,
        "products": period.product_of_name,
        "counted": sorted(period.counted),
        "first_beside": period.first_beside,
        "first_counted": sorted(period.first_counted),
    }
    name = digest_of(period.roster.encode(), *map(str.encode, period.digests))[:8].hex()
    with _durable(_periods_folder() / f"{name}.npz") as draft, draft.open("wb") as file:
        text, baskets = np.frombuffer(json.dumps(fields).encode(), np.uint8), period.baskets
        np.savez(file, fields=text, baskets=baskets.words, days=baskets.days)


def _folder(group: Group) -> Path:
    return settings_folder() / "groups" / group.id.hex()


def _periods_folder() -> Path:
    return settings_folder() / "groups" / "periods"


def _write(path: Path, content: bytes) -> None:
    with _durable(path) as draft:
        draft.write_bytes(content)


@contextmanager
def _durable(path: Path) -> Iterator[Path]:
    """A draft of a private file, which outlasts a power cut once the block has ended."""
    for folder in reversed([each for each in path.parents if not each.exists()]):
        make_private_folder(folder)
        sync_folder(folder.parent)
    try:
        with staged(path, private=True) as draft:
            yield draft
    except InputError as error:
        raise UnsavedError(str(error)) from None
    sync_folder(path.parent)


def _versioned(document: bytes) -> Any:
    fields = json.loads(document)
    if fields["version"] != _VERSION:
        raise ValueError
    return fields


@contextmanager
def _reading(path: Path, advice: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{path} is damaged or from a newer Veilmine. {advice}") from None
