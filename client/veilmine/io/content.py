"""The bytes of a file or of standard input, a block at a time, unpacked if they are gzip."""

import gzip
import hashlib
import io
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from veilmine.io.limits import MAX_FILE_BYTES, MAX_PIPED_BYTES, MAX_UNPACKING_RATIO
from veilmine_common.errors import InputError, LimitError
from veilmine_common.files import protect_piped, unreadable
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.system import standard_input_path

STANDARD_INPUT = Path("-")
BLOCK_BYTES = 2**22
_GZIP = b"\x1f\x8b"


class _StandardInput(io.RawIOBase):
    """Standard input, hashed as it is read. No output may replace a file of those bytes."""

    def __init__(self) -> None:
        self._size, self._digest = 0, hashlib.sha256()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = sys.stdin.buffer.read(len(buffer))
        buffer[: len(block)] = block
        self._size += len(block)
        self._digest.update(block)
        if not block:
            protect_piped(self._size, self._digest.digest())
        return len(block)


def name_of(path: Path) -> str:
    """What messages call this file."""
    return "standard input" if path == STANDARD_INPUT else str(path)


def suffix_of(path: Path) -> str:
    """The file's extension, in lower case and from before any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def files_behind(paths: Iterable[Path]) -> tuple[Path, ...]:
    """The files that no output may overwrite.

    Standard input counts where the shell opened a file for it.
    """
    files = (standard_input_path() if each == STANDARD_INPUT else each.absolute() for each in paths)
    return tuple(file for file in files if file.is_file())


def read_content(path: Path) -> bytes:
    return held_whole(byte_blocks(path), name_of(path))


def held_whole(blocks: Iterable[bytes], name: str) -> bytes:
    """The blocks as one, within the limit for a file that is held in memory."""
    content = io.BytesIO()
    for block in blocks:
        content.write(block)
        if content.tell() > MAX_FILE_BYTES:
            raise too_large(name)
    return content.getvalue()


def byte_blocks(path: Path) -> Iterator[bytes]:
    """The file's unpacked bytes, in blocks of `BLOCK_BYTES` and a shorter last one."""
    size, limit = 0, streamed_limit(path)
    try:
        with ExitStack() as cleanup:
            file: Any = (
                _piped() if path == STANDARD_INPUT else cleanup.enter_context(path.open("rb"))
            )
            if file.peek(2).startswith(_GZIP):
                file = gzip.GzipFile(fileobj=file)
            while block := file.read(BLOCK_BYTES):
                if (size := size + len(block)) > limit:
                    raise too_large(name_of(path), limit)
                yield block
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(
            f"{name_of(path)} is gzip, but damaged or cut short. Get a whole copy."
        ) from None
    except OSError as error:
        raise unreadable(path, error) from None


def reported_blocks(path: Path, on_progress: OnProgress) -> Iterator[bytes]:
    """`byte_blocks`, with a report after each. A pipe or a gzip file has no known total."""
    done = 0
    for block in byte_blocks(path):
        size = path.stat().st_size if path != STANDARD_INPUT and path.is_file() else 0
        done += len(block)
        on_progress(Stage.READING, done, size * (done <= size))
        yield block


def streamed_limit(path: Path) -> int:
    """How far a file that is read in blocks may unpack."""
    if path == STANDARD_INPUT or not path.is_file():
        return MAX_PIPED_BYTES
    return max(MAX_FILE_BYTES, MAX_UNPACKING_RATIO * path.stat().st_size)


def too_large(name: str, limit: int | None = None) -> LimitError:
    return LimitError(
        f"{name} holds more than the limit of {limit or MAX_FILE_BYTES:,} bytes of text. "
        "Check that it is the right file."
    )


def _piped() -> "io.BufferedReader[_StandardInput]":
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("Nothing is piped to standard input. Pipe a file in, or give its path.")
    return io.BufferedReader(_StandardInput())
