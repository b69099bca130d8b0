"""The library's sentences on the terminal, with flags where they name parameters."""

from veilmine.parameters import in_flags
from veilmine_common import command_line


def note(text: str) -> None:
    """To standard error."""
    command_line.note(in_flags(text))


def say(text: str = "") -> None:
    """To standard output."""
    print(command_line.inert(in_flags(text)))
