"""Private records of what each shared file hid, so that a later one can repeat those edits.

A record holds only keyed words. Without the owner's key it names no item and no basket.
"""

import hashlib
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from veilmine_common.errors import InputError
from veilmine_common.files import staged
from veilmine_common.ragged import Ints, Words

RECORD_VERSION = 1
_SAMPLE_SIZE = 256
_RECENT_RECORDS = 20


@dataclass(frozen=True, eq=False)
class Release:
    """An edit is a row of two words: its basket's and its item's."""

    baskets: Words
    removed: Words
    invented: Words
    columns: Words
    # One word, which tells whether the key is still the same.
    key_mark: Words

    def save(self, folder: Path, shared: Path, name: str) -> None:
        """Filed under the digest of the shared file, so renaming or moving that does no harm."""
        folder.mkdir(mode=0o700, exist_ok=True)
        # Two sales files can give one shared file, and neither record may replace the other.
        path = folder / f"{file_digest(shared)}-{int(self.baskets.sum()):016x}.npz"
        with staged(path, private=True) as draft, draft.open("wb") as file:
            sample = np.sort(self.baskets)[:_SAMPLE_SIZE]
            np.savez(file, version=RECORD_VERSION, name=name, sample=sample, **vars(self))

    @classmethod
    def of_file(cls, folder: Path, shared: Path) -> Self:
        releases = [cls._load(path) for path in folder.glob(f"{file_digest(shared)}-*.npz")]
        if not releases:
            raise InputError(
                f"There is no record of {shared} in {folder}. Give the file exactly as `hide` "
                "wrote it, and the --private-folder that was used then."
            )
        return max(releases, key=lambda each: (len(each.removed), int(each.baskets.sum())))

    @classmethod
    def _load(cls, path: Path) -> Self:
        try:
            with np.load(path) as record:
                if record["version"] == RECORD_VERSION:
                    return cls(*(record[field] for field in cls.__dataclass_fields__))
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            pass
        raise InputError(f"{path} is damaged or from a newer Veilmine. Restore it, or upgrade.")


def overlapping_release(folder: Path, baskets: Words, but_not: Path) -> str | None:
    """The name of the latest other file that was made from much the same baskets."""
    own = file_digest(but_not)
    others = [path for path in folder.glob("*.npz") if not path.name.startswith(own)]
    ascending = np.sort(baskets)
    for path in sorted(others, key=lambda path: -path.stat().st_mtime_ns)[:_RECENT_RECORDS]:
        try:
            with np.load(path) as record:
                sample, name = record["sample"], str(record["name"])
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            # A damaged record is reported when it is asked for, and holds up no other run.
            continue
        if 2 * np.count_nonzero(positions_in(ascending, sample) >= 0) > len(sample):
            return name
    return None


def positions_in(words: Words, wanted: Words) -> Ints:
    """Where each wanted word is among these, or -1."""
    order = np.argsort(words, kind="stable")
    found = order.take(words.searchsorted(wanted, sorter=order), mode="clip")
    return np.where(words[found] == wanted, found, -1)


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
