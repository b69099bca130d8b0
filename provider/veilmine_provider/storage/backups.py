"""Making a backup of a provider, and restoring one.

A backup is a zip file of backup.json, keys.json and provider.db. It has no sealing key and no
round's data, so that deleting those stays final.
"""

import errno
import itertools
import json
import shutil
import sqlite3
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from veilmine_common.errors import InputError
from veilmine_common.files import (
    check_output,
    make_private_folder,
    staged,
    sync_folder,
    unreadable,
)
from veilmine_provider.identity import Identity
from veilmine_provider.storage.blobs import FolderBlobs
from veilmine_provider.storage.database import StateDatabase, UnknownVersionError
from veilmine_provider.storage.groups import GroupTables
from veilmine_provider.storage.latest import RollbackMarker
from veilmine_provider.storage.ledger import Ledger
from veilmine_provider.storage.state import DATABASE, KEYS, StateDirectory
from veilmine_provider.storage.store import fail_as_lost, fail_lost_rounds
from veilmine_provider.storage.tenants import Tenants

_FORMAT, _VERSION = "veilmine-provider-backup", 1
_MANIFEST = "backup.json"
_SQLITE_START = b"SQLite format 3\0"
# What zipfile and json raise, between them, for a damaged file.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError)


class Restored(NamedTuple):
    """What a restore did, for its operator."""

    # The folders that told of invites and revocations since the backup.
    consulted: list[Path]
    # Tenants whose invite in the backup has been revoked since, and all who now have access.
    revoked: list[str]
    active: list[str]
    lost_rounds: int
    # Where the database that was replaced now lies.
    replaced: Path | None


class _Backup(NamedTuple):
    """What a backup holds beside its database. A bare database has none of it."""

    identity: Identity | None = None
    origin: Path | None = None
    has_keys_apart: bool = False


class _Remains(NamedTuple):
    """The remains are what can still be read in a state's folder."""

    folder: Path
    latest: RollbackMarker | None
    # What its database says, and a copy of that database if it passes its check.
    stored: RollbackMarker | None
    database: StateDatabase | None

    def current_database(self) -> StateDatabase | None:
        """Return the database if it is whole, and no older copy that was put in its place."""
        is_older = self.latest and self.stored and self.latest.is_later_than(self.stored)
        return None if is_older else self.database


def back_up(state: StateDirectory, output: Path) -> None:
    """Write a checked backup. The state is read in one transaction, so a server may be running."""
    identity = state.identity()
    check_output(output)
    if output.exists() and not _is_backup(output):
        raise InputError(f"{output} exists, and is not a backup. Choose another name.")
    if output.resolve().is_relative_to(state.directory.resolve()):
        raise InputError(f"{output} would be lost with the state. Choose a place outside it.")
    manifest = {
        "format": _FORMAT,
        "version": _VERSION,
        "made_at": int(time.time()),
        "state": str(state.directory.resolve()),
        "has_keys_apart": not state.keys_directory.samefile(state.directory),
    }
    with tempfile.TemporaryDirectory() as scratch, staged(output, private=True) as draft:
        copy = Path(scratch, DATABASE)
        with state.database() as database:
            # A damaged database must not replace the last good backup.
            database.check()
            # Unlike a copy of the pages, this leaves out what has been deleted.
            database.change("VACUUM INTO ?", str(copy))
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
            archive.writestr(zipfile.ZipInfo(KEYS), identity.to_json())
            archive.write(copy, DATABASE)
    sync_folder(output.resolve().parent)


def restore(
    path: Path, state: StateDirectory, old_state: Path | None, has_keys_option: bool
) -> Restored:
    """Put a backup's provider into a state. Nothing there changes until all has been checked."""
    with ExitStack() as stack:
        copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), DATABASE)
        backup = _unpack(path, copy)
        database = stack.enter_context(_checked(copy, path))
        if backup.has_keys_apart and not has_keys_option:
            raise InputError("This provider kept its keys apart. Name their folder with --keys.")
        identity = _identity_for(backup, database, state, path)
        before = RollbackMarker.of(database)
        state.make_folders()
        stack.enter_context(state.locked())

        consulted: list[Path] = []
        current = None
        for folder in dict.fromkeys(filter(None, (state.directory, old_state, backup.origin))):
            if any(folder.resolve() == each.resolve() for each in consulted):
                continue
            remains = stack.enter_context(_remains_in(folder))
            is_named = folder in (state.directory, old_state)
            if _catch_up(database, remains, is_named):
                consulted.append(folder)
                if folder == state.directory and remains.database:
                    # These rows describe the files that are there, so their jobs go on.
                    Ledger(database).take_over(Ledger(remains.database))
                    current = remains.current_database()
            elif folder == old_state:
                raise InputError(f"{folder} holds nothing of this provider. Check --old-state.")

        lost = _settle_exchanges(database, current) + _settle(database, state, before)
        after = RollbackMarker.of(database)
        database.close()
        replaced = _install(copy, after, identity, state)
    tokens = {each.token_hash for each in after.tenants}
    return Restored(
        consulted,
        [each.name for each in before.tenants if each.token_hash and each.token_hash not in tokens],
        [each.name for each in after.tenants if each.token_hash],
        lost,
        replaced,
    )


def _is_backup(path: Path) -> bool:
    with suppress(*_DAMAGE), zipfile.ZipFile(path) as archive:
        return _MANIFEST in archive.namelist()
    # `mktemp` leaves an empty file.
    return not path.stat().st_size


def _unpack(path: Path, database: Path) -> _Backup:
    """Copy out a backup's database, and return the rest. zipfile checks each part's CRC."""
    try:
        with path.open("rb") as file:
            is_bare = file.read(len(_SQLITE_START)) == _SQLITE_START
    except OSError as error:
        raise unreadable(path, error) from None
    if is_bare:
        shutil.copyfile(path, database)
        return _Backup()
    try:
        with zipfile.ZipFile(path) as archive:
            match json.loads(archive.read(_MANIFEST)):
                case {"version": int(version)} if version > _VERSION:
                    raise _too_new(path)
                case {"state": str(origin), "has_keys_apart": bool(has_keys_apart)}:
                    identity = Identity.from_json(archive.read(KEYS))
                    with archive.open(DATABASE) as packed, database.open("wb") as unpacked:
                        shutil.copyfileobj(packed, unpacked)
                    return _Backup(identity, Path(origin), has_keys_apart)
    except _DAMAGE:
        pass
    except OSError as error:
        # A damaged offset makes a seek invalid, and a damaged method fails without a number.
        if error.errno not in (errno.EINVAL, None):
            raise
    raise _unusable(path)


@contextmanager
def _checked(copy: Path, source: Path) -> Iterator[StateDatabase]:
    """Open a backup's database in today's version, or refuse it."""
    try:
        with closing(StateDatabase(copy)) as database:
            database.check()
            if not Tenants(database).all():
                raise _unusable(source)
            yield database
    except UnknownVersionError:
        raise _too_new(source) from None
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            raise InputError(f"There is no room in {copy.parent.parent}. Free some.") from None
        raise _unusable(source) from None


def _identity_for(
    backup: _Backup, database: StateDatabase, state: StateDirectory, path: Path
) -> Identity:
    """Return the keys to restore, unless that would replace or borrow another provider's."""
    present, keys = None, state.keys_directory / KEYS
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        present = Identity.from_json(keys.read_bytes())
    if not (identity := backup.identity or present):
        raise InputError(f"{path} is a database without keys. First put its {KEYS} at {keys}.")
    named = (RollbackMarker.of(database).signing_key, present and present.public_hex())
    if any(key and key != identity.public_hex() for key in named):
        raise _another_provider(state.keys_directory)
    return identity


@contextmanager
def _remains_in(folder: Path) -> Iterator[_Remains]:
    """Read a folder through a copy of its database, since opening that could change it."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        latest = stored = whole = None
        with suppress(PermissionError, NotADirectoryError):
            latest = RollbackMarker.read(folder)
            for name in (DATABASE, f"{DATABASE}-wal"):
                with suppress(FileNotFoundError):
                    shutil.copyfile(folder / name, scratch / name)
        with suppress(sqlite3.Error, UnknownVersionError, ValueError):
            database = stack.enter_context(closing(StateDatabase(scratch / DATABASE)))
            stored = RollbackMarker.of(database)
            database.check()
            whole = database
        yield _Remains(folder, latest, stored if stored and stored.tenants else None, whole)


def _catch_up(database: StateDatabase, remains: _Remains, is_named: bool) -> bool:
    """Take over a folder's revocations and invites, and tell whether it knew of this provider.

    A damaged database, or a folder that the operator did not name, can only take access away.
    """
    ours, has_told = RollbackMarker.of(database), False
    for theirs, is_whole in ((remains.latest, True), (remains.stored, bool(remains.database))):
        if theirs and theirs.is_same_provider(ours):
            Tenants(database).merge(theirs.tenants, may_grant=is_named and is_whole)
            has_told = True
        elif theirs and is_named and is_whole:
            raise _another_provider(remains.folder)
    return has_told


def _settle_exchanges(database: StateDatabase, current: StateDatabase | None) -> int:
    """Keep groups' runs and uploads only as they last stood. Return how many uploads are lost.

    Their clients have gone on since any earlier state, and would take it for tampering.
    """
    ledger = Ledger(database)
    groups = GroupTables(database, ledger.clock)
    if current:
        groups.take_over(GroupTables(current, ledger.clock))
        return 0
    groups.forget_runs()
    return sum(fail_as_lost(ledger, each) for each in ledger.in_state("uploading"))


def _settle(database: StateDatabase, state: StateDirectory, before: RollbackMarker) -> int:
    """End the rounds of revoked tenants and those without data. Return how many lacked data."""
    ledger, tokens = Ledger(database), {each.name: each.token_hash for each in before.tenants}
    with database.transaction():
        for each in Tenants(database).access():
            if tokens.get(each.name) and not each.token_hash:
                ledger.cancel_revoked(each.name)
        # Beyond the database in place, which no command then opens if the restore is cut short.
        present = RollbackMarker.read(state.directory)
        generation = max(before.generation, present.generation if present else 0) + 1
        database.change("UPDATE provider SET generation = ?", generation)
        return fail_lost_rounds(ledger, FolderBlobs(state.rounds_directory))


def _install(
    database: Path, latest: RollbackMarker, identity: Identity, state: StateDirectory
) -> Path | None:
    """Put the files in place, and return the folder to which the old database has moved."""
    folder, replaced = state.directory, None
    old = [path for end in ("-shm", "-wal", "") if (path := folder / f"{DATABASE}{end}").exists()]
    with staged(folder / DATABASE, private=True) as draft:
        shutil.copyfile(database, draft)
        state.write_identity(identity)
        latest.write(folder)
        if old:
            names = (folder / f"replaced-{number}" for number in itertools.count(1))
            make_private_folder(replaced := next(name for name in names if not name.exists()))
            for path in old:
                path.rename(replaced / path.name)
            # The old WAL must be gone for good before the new database is there.
            sync_folder(folder)
    sync_folder(folder)
    return replaced


def _unusable(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged, or is not a provider's backup, so nothing was changed. Try another."
    )


def _too_new(path: Path) -> InputError:
    return InputError(f"{path} is from a newer Veilmine. Upgrade this one.")


def _another_provider(folder: Path) -> InputError:
    return InputError(
        f"{folder} belongs to another provider than the backup, so nothing was changed. "
        "Check the path, or restore into an empty folder."
    )
