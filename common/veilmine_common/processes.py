"""Child processes that run Python: starting them, their pipes, and their memory."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, BinaryIO

from veilmine_common import system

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


def resident_bytes(process_id: int) -> int:
    """Return the memory of a process and its descendants.

    In a virtual environment on Windows, even Python itself is the child of a launcher.
    """
    import psutil

    total = 0
    with suppress(psutil.Error):
        root = psutil.Process(process_id)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                memory = process.memory_info()
                # Libraries are mapped into every one of them, and are there only once.
                total += memory.rss - getattr(memory, "shared", 0)
    return total


@contextmanager
def within_memory(child: "subprocess.Popen[bytes]", memory_bytes: int) -> Iterator[None]:
    """Kill the child when it is seen to hold more, and at the end of the block.

    macOS has no cap of its own on a process's memory.
    """
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(_CHECK_SECONDS):
            if resident_bytes(child.pid) > memory_bytes:
                child.kill()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        child.kill()
