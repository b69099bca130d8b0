"""The bytes of a file or of standard input, unpacked if they are gzip."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO, cast

from veilmine.io.limits import MAX_UNPACKING_RATIO
from veilmine_common.errors import InputError, LimitError
from veilmine_common.files import protect_piped, read_input
from veilmine_common.limits import MAX_FILE_BYTES

STANDARD_INPUT = Path("-")
_REDIRECTED = Path("/dev/stdin")
_GZIP = b"\x1f\x8b"


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def suffix_of(path: Path) -> str:
    """In lower case, and from before any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def files_behind(paths: Iterable[Path]) -> tuple[Path, ...]:
    """What no output may overwrite. Standard input counts where the shell opened a file for it."""
    files = (_REDIRECTED.resolve() if each == STANDARD_INPUT else each.absolute() for each in paths)
    return tuple(file for file in files if file.is_file())


def read_content(path: Path) -> bytes:
    if path != STANDARD_INPUT:
        content = read_input(path, MAX_FILE_BYTES)
    elif sys.stdin is None or sys.stdin.isatty():
        raise InputError("Nothing is piped to standard input. Pipe a file in, or give its path.")
    else:
        content = _bounded(sys.stdin.buffer, path)
        protect_piped(content)
    if not content.startswith(_GZIP):
        return content
    with _unpacking(path):
        return _bounded(gzip.GzipFile(fileobj=io.BytesIO(content)), path)


@contextmanager
def streamed_content(path: Path) -> Iterator[IO[bytes]]:
    """For a file on disk that may be too large to hold."""
    with _opened(path) as file, _unpacking(path):
        is_packed = file.peek().startswith(_GZIP)
        yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_packed else file


def starts_with(path: Path, mark: bytes) -> bool:
    with _opened(path) as file:
        return file.read(len(mark)) == mark


def streamed_limit(path: Path) -> int:
    return max(MAX_FILE_BYTES, MAX_UNPACKING_RATIO * path.stat().st_size)


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(
            f"{name_of(path)} is gzip, but damaged or cut short. Get a whole copy."
        ) from None


def too_large(name: str, limit: int | None = None) -> LimitError:
    return LimitError(
        f"{name} holds more than the limit of {limit or MAX_FILE_BYTES:,} bytes of text. "
        "Check that it is the right file."
    )


def _bounded(stream: BinaryIO | gzip.GzipFile, path: Path) -> bytes:
    content = io.BytesIO()
    while block := stream.read(2**20):
        content.write(block)
        if content.tell() > MAX_FILE_BYTES:
            raise too_large(name_of(path))
    return content.getvalue()
