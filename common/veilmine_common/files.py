"""Bounded reads, and writes that appear whole or not at all."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from veilmine_common import system
from veilmine_common.drafts import DraftClaim
from veilmine_common.errors import InputError, LimitError

PathLike = str | os.PathLike[str]

# A virus scanner or another reader lets go of a file sooner than this.
_HELD_OPEN_SECONDS = 2

# The size and digest of what came through standard input, which has no path to compare.
_piped: set[tuple[int, bytes]] = set()


def read_input(path: Path, max_bytes: int) -> bytes:
    """The whole content of a file or a pipe, refused if it is over `max_bytes`."""
    too_large = LimitError(
        f"{path} is larger than the limit of {max_bytes:,} bytes. Check that it is the right file."
    )
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > max_bytes:
                raise too_large
            # A pipe has no size, and read(max_bytes) would reserve all of that at once.
            content = bytearray()
            while block := file.read(2**20):
                content += block
                if len(content) > max_bytes:
                    raise too_large
            return bytes(content)
    except OSError as error:
        raise unreadable(path, error) from None


def unreadable(path: Path, error: OSError) -> InputError:
    """The error for a file that could not be read."""
    # Windows says "Permission denied" of a folder too, and of a file in use.
    reason = error.strerror
    with suppress(OSError):
        if path.is_dir():
            reason = "Is a directory"
        elif isinstance(error, PermissionError) and system.is_held_open(path):
            return InputError(f"Cannot read {path}: another program has it open. Close it there.")
    return InputError(f"Cannot read {path}: {reason}. Check the path.")


def protect_piped(size: int, sha256: bytes) -> None:
    """From now on, no output replaces a file with this content."""
    _piped.add((size, sha256))


def check_output(path: Path, other_files: Iterable[Path] = ()) -> None:
    """Refuse a target that cannot or must not be written, before any long work."""
    for other in other_files:
        both_exist = path.exists() and other.exists()
        if path.samefile(other) if both_exist else path.resolve() == other.resolve():
            raise InputError(f"Writing {path} would overwrite {other}. Choose another name.")
    _refuse_if_piped(path)
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file. Choose another name.")
    if not path.resolve().parent.is_dir():
        raise InputError(f"Cannot write {path}: its folder does not exist. Create it first.")
    _wait_until_closed(path)


@contextmanager
def staged(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield an empty draft beside `path`, which replaces it if the block ends without an error."""
    _refuse_if_piped(path)
    target = path.resolve()
    claim = DraftClaim(target.parent)
    draft = claim.draft
    try:
        system.create_file(draft, private=private, like=target)
        try:
            yield draft
            with draft.open("rb+") as file:
                system.sync_file(file.fileno())
            _wait_until_closed(path, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        # Without a number it is the caller's own, such as a TimeoutError from a listener.
        if error.errno is None:
            raise
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Check the folder and its free space."
        ) from None
    finally:
        claim.release()


@contextmanager
def staged_together() -> Iterator[Callable[[PathLike], Path]]:
    """Yield a function that gives a private draft of any file. On an error none of them appears."""
    with ExitStack() as drafts:
        yield lambda path: drafts.enter_context(staged(Path(path), private=True))


def sync_folder(folder: Path) -> None:
    """Make the names of a folder's new files outlast a power cut."""
    system.sync_folder(folder)


def make_private_folder(folder: Path) -> None:
    """Make a folder for its owner only, and any missing parents. One that exists stays as it is."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        system.create_private_folder(folder)
    except OSError:
        if not folder.is_dir():
            raise


def touch_private(path: Path) -> None:
    """Make an empty file for its owner only. One that exists stays as it is."""
    with suppress(FileExistsError):
        system.create_file(path, private=True)


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock file, which the system frees however this process ends.

    Without `wait`, one that is held already raises `TimeoutError`.
    """
    # Imported only now, as it takes longer than the rest of a command's start.
    from filelock import FileLock

    with FileLock(path, mode=0o600, blocking=wait, fallback_to_soft=False):
        yield


def delete_unless_open(path: Path) -> None:
    """Delete a file, for a caller that tries again later: Windows refuses while it is open."""
    try:
        path.unlink(missing_ok=True)
    except PermissionError:
        if not system.IS_WINDOWS:
            raise


def _wait_until_closed(path: Path, *drafts: Path) -> None:
    """Windows neither replaces nor moves a file that is open, as one in Excel is."""
    give_up_at = time.monotonic() + _HELD_OPEN_SECONDS
    while any(map(system.is_held_open, (path, *drafts))):
        if time.monotonic() > give_up_at:
            raise InputError(
                f"Cannot write {path}: another program has it open. "
                "Close it there, or choose another name."
            )
        time.sleep(0.05)


def _refuse_if_piped(path: Path) -> None:
    if _piped and path.is_file() and (size := path.stat().st_size) in dict(_piped):
        with path.open("rb") as file:
            if (size, hashlib.file_digest(file, "sha256").digest()) in _piped:
                raise InputError(
                    f"Writing {path} would overwrite what was piped in. Choose another name."
                )
