"""What a tenant is told of an error, and what only the log is told."""

import errno
import sqlite3
import traceback
from dataclasses import dataclass
from typing import Self

import grpc

from veilmine_common.errors import BusyError, LimitError, NoSuchJobError, VeilmineError
from veilmine_common.protocol.transport import STATUS_OF_ERROR
from veilmine_provider.child import WorkerLostError

_DISK_RETRY_SECONDS = 30


class NoRoomError(Exception):
    """A reply of this size does not fit now, in its tenant's share or on the disk."""

    def __init__(self, needed_bytes: int) -> None:
        self.needed_bytes = needed_bytes


@dataclass(frozen=True)
class FailureReport:
    """A report is an error in a form that is safe to send and to log: it quotes no data."""

    status: grpc.StatusCode
    message: str
    # Present if the same work may succeed later.
    retry_seconds: float | None = None
    # For the log alone, and present if the fault is the provider's own.
    cause: str | None = None
    # The size of a reply for which there was no room.
    needed_bytes: int = 0

    @classmethod
    def of(cls, error: Exception) -> Self:
        if _is_full_disk(error):
            error = disk_is_full()
        elif isinstance(error, MemoryError):
            error = LimitError("It ran out of memory. Raise the threshold, or give it more memory.")
        if isinstance(error, NoRoomError):
            status, needed = grpc.StatusCode.RESOURCE_EXHAUSTED, error.needed_bytes
            return cls(status, "It has no room for the result.", 0, needed_bytes=needed)
        if isinstance(error, WorkerLostError):
            return cls(grpc.StatusCode.INTERNAL, str(error), retry_seconds=0)
        if isinstance(error, VeilmineError):
            status = STATUS_OF_ERROR.get(type(error), grpc.StatusCode.INTERNAL)
            return cls(status, str(error), getattr(error, "retry_seconds", None))
        # An exception's text may quote the data, so only its type and place are kept.
        frames = traceback.extract_tb(error.__traceback__)
        place = " > ".join(f"{frame.filename}:{frame.lineno}" for frame in frames)
        said = getattr(error, "strerror", None) or getattr(error, "sqlite_errorname", None)
        message = f"Its system says: {said}." if said else "Internal error."
        return cls(grpc.StatusCode.INTERNAL, message, cause=f"{type(error).__name__} at {place}")


def no_such_job() -> NoSuchJobError:
    return NoSuchJobError("It does not hold this job, which may have expired. Send it again.")


def disk_is_full() -> BusyError:
    return BusyError("Its disk is full.", _DISK_RETRY_SECONDS)


def cannot_write(error: sqlite3.Error) -> BusyError:
    """Make the error for a tenant whose round is held up by the database."""
    if _is_full_disk(error):
        return disk_is_full()
    return BusyError("Its database cannot be written.", _DISK_RETRY_SECONDS)


def _is_full_disk(error: Exception) -> bool:
    return (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    )
