"""The private records of what each shared file hid, so that a later one can repeat those edits.

A record holds only keyed words. Without the owner's key it names no item and no basket.
"""

import hashlib
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Self

import numpy as np

from veilmine.hiding.keys import KEY_FILE, OwnerKey
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike, staged
from veilmine_common.ragged import Words

RECORD_VERSION = 2
RECORDS_FOLDER = "releases"
_FORGOTTEN_FOLDER = "forgotten"
_DAMAGE = (ValueError, KeyError, EOFError, NotImplementedError, RuntimeError, zipfile.BadZipFile)
# The arrays of a stored record, with the shape of one entry.
_FIELDS = {
    "baskets": (),
    "kinds": (),
    "contents": (),
    "removed": (2,),
    "moved": (2,),
    "invented": (2,),
    "forced": (),
    "links": (4,),
    "columns": (),
    "key_mark": (),
}


@dataclass(frozen=True, eq=False)
class ReleaseRecord:
    """One shared file. An edit is a row of two words: its basket's and its item's."""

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
    # Of a stored record: the start of the shared file's digest, and its name and date.
    id: str = ""
    label: str = ""

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as record:
                # Reading a member checks it against its CRC.
                arrays = {name: record[name] for name in record}
            if arrays["version"] == 1:
                _upgrade(arrays)
            if arrays["version"] == RECORD_VERSION and _is_whole(arrays):
                name = str(arrays["name"]).removeprefix("An earlier ")
                written = arrays.get("date", date.fromtimestamp(path.stat().st_mtime))
                fields = {field: arrays[field] for field in _FIELDS}
                label = f"{name} of {written}"
                return cls(**fields, sketch=arrays.get("sketch"), id=path.name[:8], label=label)
        except (*_DAMAGE, OSError):
            pass
        raise InputError(
            f"{path} is damaged or from a newer Veilmine, so its edits cannot be repeated. Restore "
            f"it, or upgrade. If that file was never shared, add --forget {path.name[:8]}."
        )


def _upgrade(arrays: dict[str, Words]) -> None:
    """Version 1 split nothing, and made every edit for a threshold."""
    edited = np.concatenate((arrays["removed"], arrays["invented"])).reshape(-1, 2)[:, 1]
    arrays["moved"], arrays["contents"] = arrays["removed"][:0], arrays["baskets"][:0]
    arrays["kinds"], arrays["links"] = arrays["contents"], np.empty((0, 4), dtype=np.uint64)
    arrays["forced"], arrays["version"] = np.unique(edited), np.array(2, dtype=np.uint64)


def _is_whole(arrays: dict[str, Words]) -> bool:
    return (
        all(
            arrays[field].dtype == np.uint64 and arrays[field].shape[1:] == entry
            for field, entry in _FIELDS.items()
        )
        and len(arrays["baskets"]) > 0
        and {len(arrays["kinds"]), len(arrays["contents"])} <= {0, len(arrays["baskets"])}
    )


class PrivateRecords:
    """The records in a private folder, less those of files that were never shared."""

    def __init__(self, private_folder: Path, forget: Iterable[PathLike] = ()) -> None:
        self._private_folder, self._folder = private_folder, private_folder / RECORDS_FOLDER
        self._forgotten = {
            path for each in forget for path in self._named(each, with_forgotten=True)
        }
        self._paths = sorted(set(self._folder.glob("*.npz")) - self._forgotten)
        self.needs_key = not (private_folder / KEY_FILE).exists()
        if self.needs_key and self._paths:
            raise InputError(
                f"{private_folder} has records of shared files, but {KEY_FILE} is gone, so their "
                "edits cannot be repeated. Restore the key. If none of those files overlaps these "
                f"sales or was shared, move {self._folder} away."
            )

    def key(self) -> OwnerKey:
        return OwnerKey.load_or_create(self._private_folder)

    def releases(self) -> Iterator[ReleaseRecord]:
        return map(self._load, self._paths)

    def release_of(self, shared: PathLike) -> ReleaseRecord:
        """Two sales files can give one shared file. This is the one with the more edits."""
        releases = map(self._load, self._named(shared, with_forgotten=False))
        return max(releases, key=lambda each: (len(each.removed), int(each.baskets.sum())))

    def add(self, release: ReleaseRecord, shared: Path, name: str) -> None:
        """File it under the digest of the shared file, so that renaming that does no harm."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        path = self._folder / f"{_digest(shared)}-{int(release.baskets.sum()):016x}.npz"
        arrays = {field: getattr(release, field) for field in _FIELDS}
        # The same release again adds no basket, and must not lose what the first one added.
        if path.exists() and path not in self._forgotten:
            arrays["links"] = np.concatenate((ReleaseRecord.load(path).links, release.links))
        with staged(path, private=True) as draft, draft.open("wb") as file:
            np.savez(file, version=RECORD_VERSION, name=name, date=str(date.today()), **arrays)
        for forgotten in self._forgotten - {path}:
            (self._folder / _FORGOTTEN_FOLDER).mkdir(mode=0o700, exist_ok=True)
            forgotten.replace(self._folder / _FORGOTTEN_FOLDER / forgotten.name)

    def _load(self, path: Path) -> ReleaseRecord:
        release = ReleaseRecord.load(path)
        if not np.array_equal(release.key_mark, self.key().keyed_hashes(["mark"])):
            raise InputError(
                f"{release.label} was written under another key, so its edits cannot be repeated. "
                f"Restore that key. If the file was never shared, add --forget {release.id}."
            )
        return release

    def _named(self, shared: PathLike, with_forgotten: bool) -> list[Path]:
        """The records of a shared file, or with an id. One that is already forgotten has none."""
        every = list((self._folder.rglob if with_forgotten else self._folder.glob)("*.npz"))
        is_id = not Path(shared).exists() and any(path.name[:8] == str(shared) for path in every)
        start = str(shared) if is_id else _digest(Path(shared))
        named = [path for path in every if path.name.startswith(start)]
        paths = [path for path in named if path.parent == self._folder]
        if not named:
            raise InputError(
                f"There is no record of {shared} in {self._folder}. Give the file exactly as "
                "`hide` wrote it, and the --private-folder that was used then."
            )
        return paths


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
