"""Telling a draft that is being written from one that a killed process left, and deleting those.

A writer locks an empty file beside its draft, and the system lifts that lock however the writer
ends. Unlike a process id, a lock means the same in another container or over a network. SQLite
takes it, since it does so in one way on every system, and between threads too.
"""

import os
import re
import secrets
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

# A draft, its lock, or a scratch folder, whose name goes on after a hyphen.
_NAME = re.compile(r"(\.veilmine-[0-9a-f]{16})\.(lock|draft|draft-\w{8})")
# Version 0.1 took no lock, and some file systems have none. No write pauses for this long.
_UNLOCKED_SECONDS = 7 * 24 * 3600


class DraftClaim:
    """A new name for a draft in a folder, which no other run deletes before `release`."""

    def __init__(self, folder: Path) -> None:
        delete_abandoned_drafts(folder)
        self.draft = folder / f".veilmine-{secrets.token_hex(8)}.draft"
        self._lock_file = self.draft.with_suffix(".lock")
        self._lock: sqlite3.Connection | None = None
        try:
            self._lock = _locked(self._lock_file)
        except sqlite3.Error:
            # A lock file that is not locked would mark the draft as abandoned.
            self.release()

    def release(self) -> None:
        if self._lock:
            self._lock.close()
        with suppress(OSError):
            self._lock_file.unlink()


def delete_abandoned_drafts(folder: Path) -> None:
    """Delete the folder's drafts whose writer is gone, as far as this user may."""
    groups: dict[str, list[Path]] = {}
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if (match := _NAME.fullmatch(entry.name)) and not entry.is_symlink():
                groups.setdefault(match[1], []).append(Path(entry))
    for stem, paths in groups.items():
        lock_file = folder / f"{stem}.lock"
        with suppress(OSError, sqlite3.Error):
            if _is_abandoned(paths, lock_file):
                # The lock file goes last, so that a run that is killed here leaves the same case.
                for path in sorted(paths, key=lock_file.__eq__):
                    (shutil.rmtree if path.is_dir() and "-" in path.suffix else os.unlink)(path)


def _is_abandoned(paths: list[Path], lock_file: Path) -> bool:
    """Tell whether a draft's files have no writer. It raises if the lock is held."""
    # A lock file that is alone may be just about to be locked.
    if lock_file in paths and len(paths) > 1:
        with closing(_locked(lock_file)):
            return True
    return all(path.stat().st_mtime < time.time() - _UNLOCKED_SECONDS for path in paths)


def _locked(path: Path) -> sqlite3.Connection:
    """A connection that holds the file's lock until it is closed, and writes nothing."""
    connection = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("BEGIN EXCLUSIVE")
    except BaseException:
        connection.close()
        raise
    return connection
