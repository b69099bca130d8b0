"""Where rounds' sealed requests and replies lie."""

import io
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Protocol

from veilmine_common.batch_file import Openable
from veilmine_common.files import (
    delete_unless_open,
    make_private_folder,
    sync_folder,
    touch_private,
)


class BlobStore(Protocol):
    """A blob store holds files by name. A durable one keeps them through a crash."""

    is_durable: bool

    def create(self, name: str) -> Openable: ...
    def path(self, name: str) -> Openable: ...
    def names(self) -> set[str]: ...
    def delete(self, name: str) -> None: ...
    def has_lost(self, name: str, size: int) -> bool: ...
    def free_bytes(self) -> int: ...
    def disk_bytes(self) -> int: ...


class FolderBlobs:
    """Blobs as the files of a folder, for a standing provider."""

    is_durable = True

    def __init__(self, folder: Path) -> None:
        make_private_folder(folder)
        self._folder = folder.absolute()

    def create(self, name: str) -> Path:
        touch_private(self.path(name))
        sync_folder(self._folder)
        return self.path(name)

    def path(self, name: str) -> Path:
        return self._folder / name

    def names(self) -> set[str]:
        return {path.name for path in self._folder.iterdir() if path.is_file()}

    def delete(self, name: str) -> None:
        # One that a download still has open goes at the next sweep.
        delete_unless_open(self.path(name))

    def has_lost(self, name: str, size: int) -> bool:
        """Tell whether a file that should have this size is gone or cut short."""
        try:
            return self.path(name).stat().st_size < size
        except FileNotFoundError:
            return size > 0

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._folder).free

    def disk_bytes(self) -> int:
        return shutil.disk_usage(self._folder).total


class TemporaryBlobs:
    """Blobs as unnamed files, which the system deletes however the process ends."""

    is_durable = False

    def __init__(self) -> None:
        self._files: dict[str, _UnnamedFile] = {}

    def create(self, name: str) -> Openable:
        file = self._files[name] = _UnnamedFile()
        return file

    def path(self, name: str) -> Openable:
        return self._files.get(name) or _UnnamedFile()

    def names(self) -> set[str]:
        return set(self._files)

    def delete(self, name: str) -> None:
        self._files.pop(name, None)

    def has_lost(self, name: str, size: int) -> bool:
        return False

    def free_bytes(self) -> int:
        return shutil.disk_usage(tempfile.gettempdir()).free

    def disk_bytes(self) -> int:
        return shutil.disk_usage(tempfile.gettempdir()).total


class _UnnamedFile:
    """An unnamed file can be opened many times at once, and is deleted when nothing refers to it.

    Only Linux has a path that does this: Windows has none, and on macOS all share one position.
    """

    def __init__(self) -> None:
        self.raw, self.lock = tempfile.TemporaryFile(buffering=0), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self.raw.close)

    def open(self, mode: str) -> IO[Any]:
        handle = io.BufferedRandom(_Handle(self))
        if "w" in mode:
            handle.truncate(0)
        return handle


class _Handle(io.RawIOBase):
    """A handle reads and writes an unnamed file at a position of its own."""

    def __init__(self, file: _UnnamedFile) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    writable = seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with self._positioned() as raw:
            return int(raw.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        with self._positioned() as raw:
            return int(raw.readinto(buffer))

    def write(self, content: Any) -> int:
        with self._positioned() as raw:
            return int(raw.write(content))

    def truncate(self, size: int | None = None) -> int:
        with self._positioned() as raw:
            return int(raw.truncate(size))

    @contextmanager
    def _positioned(self) -> Iterator[Any]:
        with self._file.lock:
            self._file.raw.seek(self._position)
            yield self._file.raw
            self._position = self._file.raw.tell()
