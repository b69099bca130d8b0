"""Bounded reads, and writes that appear whole or not at all."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from veilmine_common.drafts import DraftClaim
from veilmine_common.errors import InputError, LimitError

PathLike = str | os.PathLike[str]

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
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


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


@contextmanager
def staged(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield an empty draft beside `path`, which replaces it if the block ends without an error."""
    _refuse_if_piped(path)
    target = path.resolve()
    claim = DraftClaim(target.parent)
    draft = claim.draft
    try:
        draft.touch(0o600 if private else 0o666, exist_ok=False)
        try:
            if target.exists() and not private:
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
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


def sync_folder(folder: Path) -> None:
    """Make the names of a folder's new files outlast a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _refuse_if_piped(path: Path) -> None:
    if _piped and path.is_file() and (size := path.stat().st_size) in dict(_piped):
        with path.open("rb") as file:
            if (size, hashlib.file_digest(file, "sha256").digest()) in _piped:
                raise InputError(
                    f"Writing {path} would overwrite what was piped in. Choose another name."
                )
