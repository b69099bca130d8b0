"""A long JSON list, parsed an element at a time so that the whole is never in memory."""

import itertools
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from veilmine.conversations import limits
from veilmine_common.errors import InputError, LimitError

_NOT_SPACE = re.compile(r"\S")


class JsonList:
    """The text of a document from just inside its list, and the blocks that follow that text."""

    def __init__(self, text: str, position: int, blocks: Iterator[str], path: Path) -> None:
        self._text, self._position, self._blocks, self._path = text, position, blocks, path
        self._lines_dropped = 0

    @property
    def line(self) -> int:
        """The line that has been reached."""
        return self._lines_dropped + self._text.count("\n", 0, self._position) + 1

    def elements(self, hook: Callable[[Any], Any], is_in_object: bool) -> Iterator[Any]:
        """Yield each element, then read to the end of the document."""
        decoder = json.JSONDecoder(object_hook=hook)
        mark = self._take() if self._peek() == "]" else ","
        while mark == ",":
            yield self._value(decoder)
            mark = self._take()
        if mark != "]":
            raise self._invalid()
        while is_in_object and (mark := self._take()) != "}":
            if mark != "," or not isinstance(self._value(decoder), str) or self._take() != ":":
                raise self._invalid()
            self._value(decoder)

    def rest(self) -> Iterator[str]:
        """The text after the document."""
        return itertools.chain([self._text[self._position :]], self._blocks)

    def _value(self, decoder: json.JSONDecoder) -> Any:
        while True:
            self._peek()
            try:
                value, end = decoder.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                lines = self._text.count("\n", self._position, error.pos)
                if not self._read_more():
                    raise self._invalid(lines) from None
                continue
            # A number may go on in the next block.
            if end < len(self._text) or not self._read_more():
                self._position = end
                return value

    def _peek(self) -> str:
        while not (found := _NOT_SPACE.search(self._text, self._position)):
            self._position = len(self._text)
            if not self._read_more():
                return ""
        self._position = found.start()
        return found[0]

    def _take(self) -> str:
        mark = self._peek()
        self._position += len(mark)
        return mark

    def _read_more(self) -> bool:
        """Double what is unread, so that a long element is parsed only a few times."""
        unread, more, size = self._text[self._position :], [], 0
        if len(unread) > limits.MAX_JSON_CHARACTERS:
            raise LimitError(
                f"{self._path} is damaged after line {self.line}, or has a trace of more than "
                f"{limits.MAX_JSON_CHARACTERS:,} characters there. Export it again."
            )
        while size <= len(unread) and (block := next(self._blocks, None)) is not None:
            more.append(block)
            size += len(block)
        if size:
            self._lines_dropped = self.line - 1
            self._text, self._position = "".join([unread, *more]), 0
        return bool(size)

    def _invalid(self, lines_ahead: int = 0) -> InputError:
        line = self.line + lines_ahead
        return InputError(f"{self._path} is not valid JSON at line {line}. Export it again, whole.")
