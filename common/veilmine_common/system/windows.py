"""The system's calls on Windows. `posix` says what each is for."""

import sys

assert sys.platform == "win32"

import errno
import msvcrt
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import pywintypes
import win32api
import win32con
import win32file
import win32job
import win32security
import winerror

from veilmine_common.errors import InputError

# Ctrl-C goes to every process of a console, so the child gets a hidden one of its own.
APART_FROM_TERMINAL: dict[str, Any] = {"creationflags": subprocess.CREATE_NO_WINDOW}
STOP_SIGNALS = (signal.SIGTERM, signal.SIGBREAK)

_SHARE_ALL = win32con.FILE_SHARE_READ | win32con.FILE_SHARE_WRITE | win32con.FILE_SHARE_DELETE


def create_file(path: Path, *, private: bool, like: Path | None = None) -> None:
    # The access list is given at creation, since a handle opened before a change would keep access.
    with _as_os_error(path):
        attributes = None
        if private:
            attributes = _for_owner_only(inheritance="")
        elif like and like.exists():
            attributes = _attributes(
                win32security.GetFileSecurity(str(like), win32security.DACL_SECURITY_INFORMATION)
            )
        _open(path, win32con.GENERIC_WRITE, win32con.CREATE_NEW, attributes).Close()


def create_private_folder(path: Path) -> None:
    with _as_os_error(path):
        # What others make in it, such as SQLite's journal, inherits the list.
        win32file.CreateDirectoryW(str(path), _for_owner_only(inheritance="OICI"))


def sync_file(descriptor: int) -> None:
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    # NTFS can flush a folder. A network drive refuses, and offers no other way.
    with suppress(pywintypes.error):
        handle = _open(folder, win32con.GENERIC_WRITE, flags=win32con.FILE_FLAG_BACKUP_SEMANTICS)
        try:
            win32file.FlushFileBuffers(handle)
        finally:
            handle.Close()


def is_held_open(path: Path) -> bool:
    try:
        # Sharing nothing, this conflicts with every other reader and writer.
        _open(path, win32con.DELETE, sharing=0).Close()
    except pywintypes.error as error:
        return bool(error.winerror == winerror.ERROR_SHARING_VIOLATION)
    return False


@contextmanager
def scratch_file() -> Iterator[tuple[IO[bytes], bytes]]:
    # C code cannot open a file that deletes itself on closing, so this is an ordinary one.
    descriptor, name = tempfile.mkstemp(prefix="veilmine-")
    try:
        with os.fdopen(descriptor, "rb+") as file:
            yield file, _narrow(name)
    finally:
        # A virus scanner may be reading it.
        with suppress(PermissionError):
            Path(name).unlink()


def standard_input_path() -> Path:
    with suppress(OSError, pywintypes.error):
        if win32file.GetFileType(handle := msvcrt.get_osfhandle(0)) == win32file.FILE_TYPE_DISK:
            return Path(win32file.GetFinalPathNameByHandle(handle, 0))
    return Path(os.devnull)


def is_broken_pipe(error: OSError) -> bool:
    # The C library reports a pipe that is closing as an invalid argument.
    return isinstance(error, BrokenPipeError) or (error.errno, error.filename) == (
        errno.EINVAL,
        None,
    )


def cap_own_resources(memory_bytes: int, cpu_seconds: int) -> None:
    job: Any = win32job.CreateJobObject(None, "")  # type: ignore[func-returns-value]
    kind = win32job.JobObjectExtendedLimitInformation
    limits = win32job.QueryInformationJobObject(job, kind)
    limits["ProcessMemoryLimit"] = memory_bytes
    limits["BasicLimitInformation"].update(
        # In units of 100 ns.
        PerProcessUserTimeLimit=cpu_seconds * 10**7,
        LimitFlags=win32job.JOB_OBJECT_LIMIT_PROCESS_MEMORY
        | win32job.JOB_OBJECT_LIMIT_PROCESS_TIME
        # A crash then opens no dialog.
        | win32job.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
    )
    win32job.SetInformationJobObject(job, kind, limits)
    # The job lasts as long as this process is in it.
    win32job.AssignProcessToJobObject(job, win32api.GetCurrentProcess())


def _open(
    path: Path,
    access: int,
    disposition: int = win32con.OPEN_EXISTING,
    attributes: Any = None,
    sharing: int = _SHARE_ALL,
    flags: int = win32con.FILE_ATTRIBUTE_NORMAL,
) -> Any:
    return win32file.CreateFile(str(path), access, sharing, attributes, disposition, flags, None)


def _for_owner_only(inheritance: str) -> Any:
    """Security attributes that admit this user and the system, and inherit from no folder (P)."""
    token = win32security.OpenProcessToken(win32api.GetCurrentProcess(), win32con.TOKEN_QUERY)
    user, _ = win32security.GetTokenInformation(token, win32security.TokenUser)
    admitted = (win32security.ConvertSidToStringSid(user), "SY")
    text = "D:P" + "".join(f"(A;{inheritance};FA;;;{each})" for each in admitted)
    return _attributes(
        win32security.ConvertStringSecurityDescriptorToSecurityDescriptor(
            text, win32security.SDDL_REVISION_1
        )
    )


def _attributes(descriptor: Any) -> Any:
    attributes = win32security.SECURITY_ATTRIBUTES()
    attributes.SECURITY_DESCRIPTOR, attributes.bInheritHandle = descriptor, False
    return attributes


def _narrow(name: str) -> bytes:
    """A path as C code takes it: in the system's code page, which may lack a user's letters."""
    with suppress(UnicodeEncodeError):
        return name.encode("mbcs")
    with suppress(UnicodeEncodeError, pywintypes.error):
        return str(win32api.GetShortPathName(name)).encode("mbcs")
    raise InputError(
        "Blind mining cannot use the temporary folder, whose path has letters outside the system's "
        "code page. Set TMP to a folder of yours whose path has only English letters."
    )


@contextmanager
def _as_os_error(path: Path) -> Iterator[None]:
    try:
        yield
    except pywintypes.error as error:
        # From Windows' number, Python picks the errno and the subclass.
        raise OSError(0, error.strerror.rstrip(". "), str(path), error.winerror) from None
