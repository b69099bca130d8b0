"""The system's calls on Linux and macOS."""

import sys

assert sys.platform != "win32"

import fcntl
import os
import resource
import signal
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

# The options of `Popen` for a child that Ctrl-C does not reach.
APART_FROM_TERMINAL: dict[str, Any] = {"start_new_session": True}
# The requests to stop, other than Ctrl-C.
STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


def create_file(path: Path, *, private: bool, like: Path | None = None) -> None:
    """Make a new, empty file: for its owner only, or else with the permissions of any `like`."""
    path.touch(0o600 if private else 0o666, exist_ok=False)
    if not private and like and like.exists():
        # FAT has no permissions to set.
        with suppress(PermissionError):
            path.chmod(stat.S_IMODE(like.stat().st_mode))


def create_private_folder(path: Path) -> None:
    """Make a new folder that only its owner can enter."""
    path.mkdir(mode=0o700)


def sync_file(descriptor: int) -> None:
    """Make what was written outlast a power cut."""
    os.fsync(descriptor)
    if sys.platform == "darwin":
        # There `fsync` leaves it in the drive's cache. A network drive refuses to do more.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def sync_folder(folder: Path) -> None:
    """Make the names of a folder's new files outlast a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        sync_file(descriptor)
    finally:
        os.close(descriptor)


def is_held_open(path: Path) -> bool:
    """Tell whether an open handle keeps this file from being replaced or deleted. Here none can."""
    return False


@contextmanager
def scratch_file() -> Iterator[tuple[IO[bytes], bytes]]:
    """Yield an empty, private file for the block, and the path by which C code can open it."""
    if sys.platform == "linux":
        file = os.fdopen(os.memfd_create("scratch"), "rb+")
    else:
        file = tempfile.TemporaryFile()  # noqa: SIM115
    with file:
        yield file, b"/dev/fd/%d" % file.fileno()


def standard_input_path() -> Path:
    """Return the file that the shell opened as standard input, or else a path that is no file."""
    return Path("/dev/stdin").resolve()


def is_broken_pipe(error: OSError) -> bool:
    """Tell whether a write failed because the pipe's reader has left."""
    return isinstance(error, BrokenPipeError)


def cap_own_resources(memory_bytes: int, cpu_seconds: int) -> None:
    """Have the system hold this process to these, as far as it will. macOS caps no memory."""
    for kind, most in (
        (resource.RLIMIT_AS, memory_bytes),
        (resource.RLIMIT_CPU, cpu_seconds),
        # A core dump would leave the sales on disk.
        (resource.RLIMIT_CORE, 0),
    ):
        now, _ = resource.getrlimit(kind)
        if now == resource.RLIM_INFINITY or most < now:
            with suppress(ValueError):
                resource.setrlimit(kind, (most, most))
