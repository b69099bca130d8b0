"""Finding the files of logs, and reading their text in blocks."""

import codecs
import io
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from veilmine.conversations import limits
from veilmine_common.errors import InputError, LimitError
from veilmine_common.files import PathLike

_BLOCK_BYTES = 2**20


def log_files(given: Iterable[PathLike]) -> list[Path]:
    """List the files, where a folder stands for those under it. None is listed twice."""
    files: dict[Path, Path] = {}
    for path in map(Path, given):
        found = [path]
        if path.is_dir():
            # Windows would order the paths themselves without regard to case.
            under = sorted(path.rglob("*"), key=lambda each: each.parts)
            found = [each for each in under if _is_shown_file(each, path)]
            if not found:
                raise InputError(f"The folder {path} holds no files. Check the path.")
        for file in found:
            files.setdefault(file.resolve(), file)
    if not files:
        raise InputError("There are no logs. Give at least one file or folder.")
    return list(files.values())


def text_blocks(content: Iterator[bytes], path: Path, encoding: str | None) -> Iterator[str]:
    """Decode the content. A server logs whatever a client sent, so what is no text is replaced."""
    first, size = next(content, b""), 0
    decoder = codecs.getincrementaldecoder(encoding or json.detect_encoding(first[:4]))("replace")
    decode = io.IncrementalNewlineDecoder(decoder, translate=True).decode
    for block in itertools.chain([first], content):
        for start in range(0, len(block), _BLOCK_BYTES):
            text = decode(block[start : start + _BLOCK_BYTES])
            if (size := size + len(text)) > limits.MAX_LOG_CHARACTERS:
                raise LimitError(
                    f"{path} holds more than {limits.MAX_LOG_CHARACTERS:,} characters. "
                    "Mine a shorter period."
                )
            yield text
    yield decode(b"", final=True)


def whole_lines(blocks: Iterable[str], path: Path, longest: int) -> Iterator[str]:
    """Yield the same text, cut at the ends of lines and without the newline at each cut."""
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


def _is_shown_file(path: Path, folder: Path) -> bool:
    return path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts)
