"""Child processes that run Python: starting them, their pipes, and what they use."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING, BinaryIO

from veilmine_common import system

if TYPE_CHECKING:
    import psutil

_CHECK_SECONDS = 0.1


def start_python(
    *arguments: str, errors: IO[bytes] | int = subprocess.DEVNULL
) -> "subprocess.Popen[bytes]":
    """Start a Python with pipes for its input and output. Ctrl-C reaches only its parent."""
    return subprocess.Popen(
        # -P keeps the working directory, with whatever lies in it, off the import path.
        [sys.executable, "-P", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=errors,
        # No child does linear algebra, and idle BLAS threads count against a memory cap.
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        **system.APART_FROM_TERMINAL,
    )


def take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """In a child, move the pipes from and to its parent off standard input and output.

    Then no library prints into them. And on Windows a library that looks at standard input as it
    loads would hang while another thread waits there.
    """
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    os.close(nothing)
    return incoming, outgoing


def used_by(process_id: int) -> tuple[int, float]:
    """Return the resident bytes and the processor's seconds of a process and its descendants."""
    import psutil

    resident, seconds = 0, 0.0
    for process in _family(process_id):
        with suppress(psutil.Error):
            memory, times = process.memory_info(), process.cpu_times()
            # Libraries are mapped into every one of them, and are there only once.
            resident += memory.rss - getattr(memory, "shared", 0)
            seconds += times.user + times.system
    return resident, seconds


@contextmanager
def within_budget(
    child: "subprocess.Popen[bytes]", memory_bytes: int, cpu_seconds: float
) -> Iterator[None]:
    """Kill the child when it is seen past either figure, and at the end of the block."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(_CHECK_SECONDS):
            resident, seconds = used_by(child.pid)
            if resident > memory_bytes or seconds > cpu_seconds:
                child.kill()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        child.kill()


def _family(process_id: int) -> "list[psutil.Process]":
    import psutil

    # In a virtual environment on Windows, even Python itself is the child of a launcher.
    with suppress(psutil.Error):
        root = psutil.Process(process_id)
        return [root, *root.children(recursive=True)]
    return []
