"""Where rounds' sealed requests and replies lie."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import IO, Protocol

from veilmine_common.files import sync_folder


class BlobStore(Protocol):
    """A blob store holds files by name. A durable one keeps them through a crash."""

    is_durable: bool

    def create(self, name: str) -> Path: ...
    def path(self, name: str) -> Path: ...
    def names(self) -> set[str]: ...
    def delete(self, name: str) -> None: ...
    def free_bytes(self) -> int: ...


class FolderBlobs:
    """These blobs are the files of a folder, for a standing provider."""

    is_durable = True

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        self._folder = folder.absolute()

    def create(self, name: str) -> Path:
        self.path(name).touch(0o600)
        sync_folder(self._folder)
        return self.path(name)

    def path(self, name: str) -> Path:
        return self._folder / name

    def names(self) -> set[str]:
        return {path.name for path in self._folder.iterdir() if path.is_file()}

    def delete(self, name: str) -> None:
        self.path(name).unlink(missing_ok=True)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._folder).free


class TemporaryBlobs:
    """These blobs are unnamed files, which the system deletes however the process ends."""

    is_durable = False

    def __init__(self) -> None:
        self._files: dict[str, IO[bytes]] = {}

    def create(self, name: str) -> Path:
        self._files[name] = tempfile.TemporaryFile()  # noqa: SIM115
        return self.path(name)

    def path(self, name: str) -> Path:
        file = self._files.get(name)
        return Path(f"/dev/fd/{file.fileno()}" if file else os.devnull)

    def names(self) -> set[str]:
        return set(self._files)

    def delete(self, name: str) -> None:
        if file := self._files.pop(name, None):
            file.close()

    def free_bytes(self) -> int:
        return shutil.disk_usage(tempfile.gettempdir()).free
