"""The bytes of a file or of standard input, unpacked if they are gzip."""

import gzip
import io
import sys
import zlib
from pathlib import Path
from typing import BinaryIO

from veilmine_common.errors import InputError, LimitError
from veilmine_common.files import read_input
from veilmine_common.limits import MAX_FILE_BYTES

STANDARD_INPUT = Path("-")
_GZIP = b"\x1f\x8b"


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def suffix_of(path: Path) -> str:
    """In lower case, and from before any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_content(path: Path) -> bytes:
    if path != STANDARD_INPUT:
        content = read_input(path, MAX_FILE_BYTES)
    elif sys.stdin is None or sys.stdin.isatty():
        raise InputError("Nothing is piped to standard input. Pipe a file in, or give its path.")
    else:
        content = _bounded(sys.stdin.buffer, path)
    if not content.startswith(_GZIP):
        return content
    try:
        return _bounded(gzip.GzipFile(fileobj=io.BytesIO(content)), path)
    except (OSError, EOFError, zlib.error):
        raise InputError(
            f"{name_of(path)} is gzip, but damaged or cut short. Get a whole copy."
        ) from None


def too_large(name: str) -> LimitError:
    return LimitError(
        f"{name} holds more than the limit of {MAX_FILE_BYTES:,} bytes of text. "
        "Check that it is the right file."
    )


def _bounded(stream: BinaryIO | gzip.GzipFile, path: Path) -> bytes:
    content = io.BytesIO()
    while block := stream.read(2**20):
        content.write(block)
        if content.tell() > MAX_FILE_BYTES:
            raise too_large(name_of(path))
    return content.getvalue()
