"""Private records of what each shared file hid, so that a later one can repeat those edits.

A record holds only keyed words. Without the owner's key it names no item and no basket.
"""

import hashlib
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from veilmine.hiding.sketches import one_holds_the_other
from veilmine_common.errors import InputError
from veilmine_common.files import staged
from veilmine_common.ragged import Ints, Words

RECORD_VERSION = 1
RECORDS_FOLDER = "releases"
_SAMPLE_SIZE = 256
_RECENT_RECORDS = 20
_DAMAGE = (ValueError, KeyError, EOFError, zipfile.BadZipFile)


@dataclass(frozen=True, eq=False)
class Release:
    """An edit is a row of two words: its basket's and its item's."""

    baskets: Words
    removed: Words
    invented: Words
    columns: Words
    # One word, which tells whether the key is still the same.
    key_mark: Words
    sketch: Words

    def save(self, folder: Path, shared: Path, name: str) -> None:
        """Filed under the digest of the shared file, so renaming or moving that does no harm."""
        folder.mkdir(mode=0o700, exist_ok=True)
        # Two sales files can give one shared file, and neither record may replace the other.
        path = folder / f"{file_digest(shared)}-{int(self.baskets.sum()):016x}.npz"
        with staged(path, private=True) as draft, draft.open("wb") as file:
            sample = np.sort(self.baskets)[:_SAMPLE_SIZE]
            np.savez(file, version=RECORD_VERSION, name=name, sample=sample, **vars(self))

    def repeats(self, earlier: "Release") -> bool:
        """Whether it has that one's edits, in the baskets that both hold."""

        def edits_in(release: Release, baskets: Words) -> Words:
            edits = np.concatenate((release.removed, release.invented))
            return np.asarray(edits[np.isin(edits[:, 0], baskets)].sum(axis=1))

        own, theirs = edits_in(self, earlier.baskets), edits_in(earlier, self.baskets)
        return np.array_equal(self.columns, earlier.columns) and bool(np.isin(theirs, own).all())

    @classmethod
    def of_file(cls, folder: Path, shared: Path) -> Self:
        releases = [cls.load(path) for path in folder.glob(f"{file_digest(shared)}-*.npz")]
        if not releases:
            raise InputError(
                f"There is no record of {shared} in {folder}. Give the file exactly as `hide` "
                "wrote it, and the --private-folder that was used then."
            )
        return max(releases, key=lambda each: (len(each.removed), int(each.baskets.sum())))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path) as record:
                if record["version"] == RECORD_VERSION:
                    return cls(*(record[field] for field in cls.__dataclass_fields__))
        except _DAMAGE:
            pass
        raise InputError(f"{path} is damaged or from a newer Veilmine. Restore it, or upgrade.")


def overlap_warnings(
    folder: Path, draft: Path, sketch: Words, own: Release | None = None, follows: bool = False
) -> tuple[str, ...]:
    """About the latest other file from much the same sales, beside which the edits would show."""
    digest = file_digest(draft)
    others = [path for path in folder.glob("*.npz") if not path.name.startswith(digest)]
    baskets = np.sort(own.baskets) if own else None
    for path in sorted(others, key=lambda path: -path.stat().st_mtime_ns)[:_RECENT_RECORDS]:
        # A damaged record is reported when it is asked for, and holds up no other run.
        with suppress(InputError, *_DAMAGE), np.load(path) as record:
            is_mostly_here = (
                baskets is not None and (positions_in(baskets, record["sample"]) >= 0).mean() > 0.5
            )
            if not (is_mostly_here or one_holds_the_other(sketch, record["sketch"])):
                continue
            if not (follows and own and own.repeats(Release.load(path))):
                remedy = "" if follows or not own else ": run again with --after and that file"
                return (
                    f"{record['name']} was made from much the same sales, with other edits. "
                    f"If anyone has it, do not share this file{remedy}.",
                )
    return ()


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
