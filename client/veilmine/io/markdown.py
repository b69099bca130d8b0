"""A table copied from a chat or a wiki: in a code fence, or with a rule under its header."""

import re
from dataclasses import replace

from veilmine.io.text import TextFile
from veilmine_common.errors import InputError

_FENCE = re.compile(rb"(?<![^\r\n]) {0,3}(?:`{3,}|~{3,})[ \t]*[\w-]*[ \t]*(?![^\r\n])")
_RULE = re.compile(rb"(?<![^\r\n])(?=[^\r\n]*\|)[ |:]*+-[ |:-]*+(?![^\r\n])")
# An opening fence or a rule is looked for this far down.
_TOP_BYTES = 2**12


def without_markup(file: TextFile) -> TextFile:
    """Only what is inside the fence. The lines keep their numbers."""
    if (opening := _near_the_top(_FENCE, file)) and _opens(file, opening.start()):
        closing = _FENCE.search(file.utf8, opening.end())
        end, after = closing.span() if closing else (len(file.utf8),) * 2
        if _FENCE.search(file.utf8, after):
            raise InputError(f"{file.name} has several Markdown code blocks. Keep only the table.")
        above, below = file.utf8[: opening.end()].splitlines(), file.utf8[end:].splitlines()
        file = replace(
            file,
            utf8=file.utf8[opening.end() : end].removeprefix(b"\r").removeprefix(b"\n"),
            lines_before=file.lines_before + len(above),
            lines_of_markup=sum(bool(line.strip()) for line in above + below),
        )
    if (rule := _near_the_top(_RULE, file)) and rule[0].count(b"-") > 2:
        without = file.utf8[: rule.start()] + file.utf8[rule.end() :]
        return replace(file, utf8=without, lines_of_markup=file.lines_of_markup + 1)
    return file


def _near_the_top(form: re.Pattern[bytes], file: TextFile) -> re.Match[bytes] | None:
    found = form.search(file.utf8, 0, _TOP_BYTES)
    return found and form.match(file.utf8, found.start())


def _opens(file: TextFile, start: int) -> bool:
    """Under a few words at most. Further down, it is part of a quoted cell, such as a note."""
    above = file.utf8[:start]
    return above.count(b'"') % 2 == 0 and len(above.split(b"\n")) <= 10
