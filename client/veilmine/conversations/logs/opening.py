"""Logs as streams of text, gzipped or not."""

import gzip
import io
import json
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

from veilmine.conversations import limits
from veilmine.io.content import STANDARD_INPUT
from veilmine_common.errors import InputError, LimitError
from veilmine_common.files import PathLike

_BLOCK_CHARACTERS = 2**20


def log_files(given: Iterable[PathLike]) -> list[Path]:
    """A folder stands for the files under it. A file that is named twice is read once."""
    files: dict[Path, Path] = {}
    for path in map(Path, given):
        found = [path]
        if path.is_dir():
            found = [each for each in sorted(path.rglob("*")) if _is_shown_file(each, path)]
            if not found:
                raise InputError(f"The folder {path} holds no files. Check the path.")
        for file in found:
            files.setdefault(file.resolve(), file)
    if not files:
        raise InputError("There are no logs. Give at least one file or folder.")
    return list(files.values())


def _is_shown_file(path: Path, folder: Path) -> bool:
    return path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts)


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    is_piped = path == STANDARD_INPUT
    if is_piped and sys.stdin.isatty():
        raise InputError("Nothing is piped to standard input. Pipe a log in, or give its path.")
    try:
        with ExitStack() as stack:
            source = sys.stdin.fileno() if is_piped else path
            raw = stack.enter_context(io.BufferedReader(io.FileIO(source, closefd=not is_piped)))
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            encoding = json.detect_encoding(stream.peek(4)[:4])
            yield io.TextIOWrapper(stream, encoding, errors="replace")
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path} is a damaged or unfinished gzip file. Copy it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def blocks_of(text: TextIO, path: Path) -> Iterator[str]:
    size = 0
    while block := text.read(_BLOCK_CHARACTERS):
        size += len(block)
        if size > limits.MAX_LOG_CHARACTERS:
            raise LimitError(
                f"{path} holds more than {limits.MAX_LOG_CHARACTERS:,} characters. "
                "Mine a shorter period."
            )
        yield block


def whole_lines(blocks: Iterable[str], path: Path, longest: int) -> Iterator[str]:
    """The same text, cut at the ends of lines and without the newline at each cut."""
    unfinished: list[str] = []
    for block in blocks:
        lines, newline, rest = block.rpartition("\n")
        if sum(map(len, unfinished)) + (block.index("\n") if newline else len(block)) > longest:
            raise LimitError(
                f"{path} has a line of more than {longest:,} characters. "
                "Check that it is a log, or export it in smaller pieces."
            )
        if newline:
            yield "".join([*unfinished, lines])
            unfinished = []
        unfinished.append(rest)
    if last := "".join(unfinished):
        yield last
