"""A process that talks only to its parent, over a private pair of sockets, and dies with it."""

import multiprocessing
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from veilmine_common.errors import ExchangeError


class WorkerLostError(ExchangeError):
    """A child process ended or broke its connection, so its work may be tried again."""

    def __init__(self) -> None:
        super().__init__("A worker stopped, perhaps for lack of memory.")


class Child:
    """A child is a process that runs a module's `main`, and exchanges pickles with its parent."""

    def __init__(self, module: str) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        # With -m the module would be __main__, and a second copy if anything imported it.
        program = f"from {module} import main; main()"
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", program, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                # Nothing is written to this pipe. The child exits when it closes.
                stdin=subprocess.PIPE,
                # A library's warning could quote the data, and would break the log's format.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                # Ctrl-C should reach only the provider.
                start_new_session=True,
            )
        self.process_id = self._process.pid

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, message: object) -> None:
        with self._lost_on_error():
            self._connection.send(message)

    def receive(self, seconds: float) -> object:
        """Return the next message, or None if none came in that time."""
        with self._lost_on_error():
            return self._connection.recv() if self._connection.poll(seconds) else None

    def stop(self) -> None:
        with self._process:
            self._process.kill()

    @contextmanager
    def _lost_on_error(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError, MemoryError):
            self.stop()
            raise WorkerLostError from None


@contextmanager
def serving_the_parent() -> Iterator[Connection]:
    """Give a child's `main` its connection, and end the process with the block.

    After any error the connection may be in the middle of a message, so there is no going on.
    """
    threading.Thread(target=_exit_with_the_parent, daemon=True).start()
    # When the machine runs out of memory, Linux should take this process and not the server.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        yield Connection(int(sys.argv[1]))
    finally:
        os._exit(0)


def _exit_with_the_parent() -> None:
    sys.stdin.buffer.read()
    os._exit(0)
