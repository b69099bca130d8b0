"""Hiding's files in the private folder: the owner's key, and a record of each release.

A record says what a shared file hid, so that a later one can repeat those edits. Without the key
it names no item and no basket. docs/protocol.md gives its format.
"""

import hashlib
import json
import os
import secrets
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Self

import numpy as np

from veilmine.hiding.keys import OWNER_KEY_BYTES, OwnerKey
from veilmine.parameters import parameters
from veilmine.settings import settings_folder
from veilmine_common.errors import InputError
from veilmine_common.files import (
    PathLike,
    delete_unless_open,
    locked,
    make_private_folder,
    read_input,
    staged,
    sync_folder,
    unreadable,
)
from veilmine_common.ragged import Words

MAX_KEY_FILE_BYTES = 2**10

KEY_FILE = "owner-key.json"
_KEY_VERSION = 1
_RECORD_VERSION = 2
_RECORDS_FOLDER = "releases"
_FORGOTTEN_FOLDER = "forgotten"
# A release's id is so many digits from the start of its shared file's digest.
_ID_LENGTH = 8
# What reading a damaged archive can raise.
_DAMAGE = (ValueError, KeyError, EOFError, RuntimeError, OSError, zipfile.BadZipFile)
# The shape of one entry, for the stored arrays that are not plain lists of words.
_ENTRY_SHAPES = {"removed": (2,), "moved": (2,), "invented": (2,), "links": (4,)}


@dataclass(frozen=True, eq=False)
class ReleaseRecord:
    """The record of one shared file. An edit is a row of two words: its basket's and its item's."""

    # For each basket: its lasting id; a word for its items and kept cells; and, if there are such
    # cells, one for its items alone. Version 1 has only the first.
    baskets: Words
    kinds: Words
    contents: Words
    # All the purchases that left their baskets, and those of them that were split off.
    removed: Words
    moved: Words
    invented: Words
    # The items that were edited for a threshold, which may have left a gap.
    forced: Words
    # For each hidden link: its word and, in the baskets that were new, its count before and after,
    # and what chance gives in thousandths.
    links: Words
    columns: Words
    # One word, which tells whether the key is still the same.
    key_mark: Words
    # Version 1's stand-in for `contents`: the lowest words of its distinct baskets.
    sketch: Words | None = None
    # Only a record that was loaded has these: its id, and the shared file's name and date.
    id: str = ""
    label: str = ""

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a record of either version."""
        short_id = path.name[:_ID_LENGTH]
        with suppress(*_DAMAGE):
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                # Reading a member checks it against its CRC.
                stored = {name: archive[name] for name in archive}
            if stored["version"] == 1:
                stored |= _missing_from_version_1(stored)
            written = stored.get("date", date.fromtimestamp(path.stat().st_mtime))
            record = cls(
                baskets=stored["baskets"],
                kinds=stored["kinds"],
                contents=stored["contents"],
                removed=stored["removed"],
                moved=stored["moved"],
                invented=stored["invented"],
                forced=stored["forced"],
                links=stored["links"],
                columns=stored["columns"],
                key_mark=stored["key_mark"],
                sketch=stored.get("sketch"),
                id=short_id,
                label=f"{str(stored['name']).removeprefix('An earlier ')} of {written}",
            )
            if stored["version"] in (1, _RECORD_VERSION) and record._is_whole():
                return record
        raise InputError(
            f"{path} is damaged or from a newer Veilmine, so its edits cannot be repeated. Restore "
            f"it, or upgrade. If that file was never shared, add {parameters(forget=short_id)}."
        )

    def save(self, path: Path, name: str) -> None:
        """Write the record for the shared file of this name, so that only its owner can read it."""
        with staged(path, private=True) as draft, draft.open("wb") as file:
            today, arrays = str(date.today()), self._stored_arrays()
            np.savez(
                file, allow_pickle=False, version=_RECORD_VERSION, name=name, date=today, **arrays
            )

    def _stored_arrays(self) -> dict[str, Words]:
        """The arrays under their stored names, which are a format and must not change."""
        return {
            "baskets": self.baskets,
            "kinds": self.kinds,
            "contents": self.contents,
            "removed": self.removed,
            "moved": self.moved,
            "invented": self.invented,
            "forced": self.forced,
            "links": self.links,
            "columns": self.columns,
            "key_mark": self.key_mark,
        }

    def _is_whole(self) -> bool:
        return (
            all(
                array.dtype == np.uint64 and array.shape[1:] == _ENTRY_SHAPES.get(name, ())
                for name, array in self._stored_arrays().items()
            )
            and len(self.baskets) > 0
            and {len(self.kinds), len(self.contents)} <= {0, len(self.baskets)}
        )


class PrivateRecords:
    """The key and the records in a private folder, less those of files that were never shared."""

    def __init__(
        self, private_folder: PathLike | None, forget: PathLike | Iterable[PathLike] = ()
    ) -> None:
        self._private_folder = Path(private_folder or settings_folder())
        self._folder = self._private_folder / _RECORDS_FOLDER
        forget = [forget] if isinstance(forget, str | os.PathLike) else forget
        self._forgotten = {
            path for each in forget for path in self._named(each, with_forgotten=True)
        }
        self._paths = sorted(set(self._folder.glob("*.npz")) - self._forgotten)
        self._had_key = (self._private_folder / KEY_FILE).exists()
        if self._paths and not self._had_key:
            raise InputError(
                f"{self._private_folder} has records of shared files, but {KEY_FILE} is gone, so "
                "their edits cannot be repeated. Restore the key. If none of those files overlaps "
                f"these sales or was shared, move {self._folder} away."
            )

    def key(self) -> OwnerKey:
        """The owner's key, which is made if there is none yet."""
        path = self._private_folder / KEY_FILE
        if not path.exists():
            _create_key(path)
        with suppress(ValueError, RecursionError):
            match json.loads(read_input(path, MAX_KEY_FILE_BYTES)):
                case {"version": version, "key": str(key)} if version == _KEY_VERSION:
                    if len(secret := bytes.fromhex(key)) == OWNER_KEY_BYTES:
                        return OwnerKey(secret)
        raise InputError(f"{path} is damaged or from a newer Veilmine. Restore it, or upgrade.")

    def notes(self) -> tuple[str, ...]:
        """What the owner should know after a release: that the key is new, if it is."""
        if self._had_key:
            return ()
        return (
            f"Made your private key in {self._private_folder}. Back that folder up and share none "
            "of it: later releases need it to repeat these edits.",
        )

    def releases(self) -> Iterator[ReleaseRecord]:
        return map(self._load, self._paths)

    def release_of(self, shared: PathLike) -> ReleaseRecord:
        """The record of a shared file. If two sales files gave it, the one with more edits."""
        releases = map(self._load, self._named(shared, with_forgotten=False))
        return max(releases, key=lambda each: (len(each.removed), int(each.baskets.sum())))

    def add(self, record: ReleaseRecord, shared: Path, name: str) -> None:
        """Store a record, and set the forgotten ones aside.

        It goes under the digest of the shared file, so that renaming that does no harm.
        """
        make_private_folder(self._folder)
        path = self._folder / f"{_file_digest(shared)}-{int(record.baskets.sum()):016x}.npz"
        # The same release again adds no basket, and must not lose what the first one added.
        if path.exists() and path not in self._forgotten:
            links = np.concatenate((ReleaseRecord.load(path).links, record.links))
            record = replace(record, links=links)
        record.save(path, name)
        for forgotten in self._forgotten - {path}:
            make_private_folder(self._folder / _FORGOTTEN_FOLDER)
            forgotten.replace(self._folder / _FORGOTTEN_FOLDER / forgotten.name)

    def _load(self, path: Path) -> ReleaseRecord:
        record = ReleaseRecord.load(path)
        if not np.array_equal(record.key_mark, self.key().mark()):
            raise InputError(
                f"{record.label} was written under another key, so its edits cannot be repeated. "
                "Restore that key. If the file was never shared, add "
                f"{parameters(forget=record.id)}."
            )
        return record

    def _named(self, shared: PathLike, with_forgotten: bool) -> list[Path]:
        """The records of a shared file, or with an id. One that is already forgotten has none."""
        every = list((self._folder.rglob if with_forgotten else self._folder.glob)("*.npz"))
        is_id = not Path(shared).exists() and str(shared) in (p.name[:_ID_LENGTH] for p in every)
        start = str(shared) if is_id else _file_digest(Path(shared))
        if not (named := [path for path in every if path.name.startswith(start)]):
            raise InputError(
                f"There is no record of {shared} in {self._folder}. Give the file exactly as "
                "`hide` wrote it, and the `private_folder=` that was used then."
            )
        return [path for path in named if path.parent == self._folder]


class TrialRecords(PrivateRecords):
    """Records to which a release is added only once it is confirmed."""

    _held: ReleaseRecord | None = None

    def add(self, record: ReleaseRecord, shared: Path, name: str) -> None:
        self._held = record

    def confirm(self, shared: Path, name: str) -> None:
        """Store the record that was held back. A second call has nothing to add."""
        if not self._held:
            return
        if sorted(set(self._folder.glob("*.npz")) - self._forgotten) != self._paths:
            raise InputError(
                "Another file was shared after this trial, and comparing the two could show the "
                "edits. Make the trial again."
            )
        super().add(self._held, shared, name)
        self._held = None


def _create_key(path: Path) -> None:
    try:
        make_private_folder(path.parent)
    except OSError as error:
        raise InputError(
            f"Cannot create {path.parent} for your private key: {error.strerror}. "
            "Name another with `private_folder=`."
        ) from None
    # Of two first runs at once, both must end up with one key.
    with locked(lock := path.with_suffix(".lock")):
        if not path.exists():
            with staged(path, private=True) as draft:
                key = secrets.token_hex(OWNER_KEY_BYTES)
                draft.write_bytes(json.dumps({"version": _KEY_VERSION, "key": key}).encode())
            sync_folder(path.parent)
    # Now that there is a key, the lock guards nothing.
    delete_unless_open(lock)


def _missing_from_version_1(stored: dict[str, Words]) -> dict[str, Words]:
    """The arrays that version 1 lacks. It split nothing, and made every edit for a threshold."""
    edits = np.concatenate((stored["removed"], stored["invented"])).reshape(-1, 2)
    return {
        "kinds": stored["baskets"][:0],
        "contents": stored["baskets"][:0],
        "moved": stored["removed"][:0],
        "forced": np.unique(edits[:, 1]),
        "links": np.empty((0, 4), dtype=np.uint64),
    }


def _file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise unreadable(path, error) from None
