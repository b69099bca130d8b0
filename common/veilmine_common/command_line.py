"""What both commands share: the one place where a failure becomes a line and an exit status."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from veilmine_common import system
from veilmine_common.errors import InputError, VeilmineError


class Parser(argparse.ArgumentParser):
    """An argument parser whose complaints are `InputError`s of one line."""

    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def run(parser: Parser, arguments: Sequence[str] | None, reword: Callable[[str], str] = str) -> int:
    """Call the `run` function that the chosen subcommand set as a default.

    An error's message passes through `reword`.
    """
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    # gRPC's own log would bury the one-line error under handshake details.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # Arrow's own allocator holds on to freed memory, and reserves addresses by the gigabyte.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Unwinding, as on Ctrl-C, removes drafts and stops child processes. nohup is left in charge.
    for number in system.STOP_SIGNALS:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    _settle_streams()
    try:
        options = parser.parse_args(arguments)
        if "run" in options:
            options.run(options)
        else:
            parser.print_help()
        sys.stdout.flush()
    except VeilmineError as error:
        note(f"{parser.prog}: {reword(str(error))}")
        return 2 if isinstance(error, InputError) else 1
    except MemoryError:
        note(f"{parser.prog}: Out of memory. Raise the threshold, or use a larger machine.")
        return 1
    except KeyboardInterrupt:
        note(f"{parser.prog}: Interrupted.")
        return 130
    except OSError as error:
        if system.is_broken_pipe(error):
            # The reader left, as `head` does. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        note(f"{parser.prog}: {error}. Check the path, its permissions and the free space.")
        return 1
    return 0


def note(text: str) -> None:
    """Print one inert line to standard error."""
    # Results and notes keep their order when both go to one pipe.
    with suppress(OSError):
        sys.stdout.flush()
    with suppress(OSError):
        print(inert(text), file=sys.stderr)


def inert(text: str) -> str:
    """The text as one line that cannot move the cursor, recolour the terminal or reorder itself."""
    return "".join(character if character.isprintable() else " " for character in text)


def _settle_streams() -> None:
    """Give a file or a pipe the same bytes on every system: UTF-8, with line feeds."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            if not stream.isatty():
                encoding = stream.encoding if os.environ.get("PYTHONIOENCODING") else "utf-8"
                stream.reconfigure(encoding=encoding, newline="\n")
            stream.reconfigure(errors="backslashreplace")


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> NoReturn:
        # Looked up only now, as it would take longer than all the rest of a command's start.
        from importlib import metadata

        print(metadata.version("veilmine"))
        parser.exit()
