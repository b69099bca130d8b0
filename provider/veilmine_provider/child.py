"""A process that talks only to its parent, over a pair of pipes, and dies with it."""

import os
import pickle
import queue
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from veilmine_common.errors import ExchangeError
from veilmine_common.processes import start_python, take_pipes

# Each side's messages follow this line. Python's start-up hooks may print lines of their own first.
_GREETING = b"veilmine messages\n"
_LENGTH = struct.Struct(">Q")


class WorkerLostError(ExchangeError):
    """A child process ended or broke its connection, so its work may be tried again."""

    def __init__(self) -> None:
        super().__init__("A worker stopped, perhaps for lack of memory.")


class PipePair:
    """Two pipes that carry pickles. `on_end` is called when the other side has gone.

    A thread does the reading, since Windows cannot wait on a pipe for a limited time.
    """

    def __init__(
        self, incoming: IO[bytes], outgoing: IO[bytes], on_end: Callable[[], object] = lambda: None
    ) -> None:
        self._outgoing, self._sending = outgoing, threading.Lock()
        self._received: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=self._read, args=(incoming, on_end), daemon=True).start()
        outgoing.write(b"\n" + _GREETING)

    def send(self, message: object) -> None:
        content = pickle.dumps(message)
        with self._sending:
            self._outgoing.writelines((_LENGTH.pack(len(content)), content))
            self._outgoing.flush()

    def receive(self, seconds: float | None = None) -> Any:
        """Return the next message, or None if none came in that time."""
        try:
            content = self._received.get(timeout=seconds)
        except queue.Empty:
            return None
        if content is None:
            self._received.put(None)
            raise EOFError
        return pickle.loads(content)

    def close(self) -> None:
        """Close the outgoing pipe, unless that would mean waiting for a thread that is sending.

        Nothing here waits for the other side: on Windows, a child may outlive its killed launcher.
        """
        if self._sending.acquire(blocking=False):
            # It fails if part of a message is still waiting to go.
            with suppress(OSError):
                self._outgoing.close()
            self._sending.release()

    def _read(self, incoming: IO[bytes], on_end: Callable[[], object]) -> None:
        with suppress(OSError, MemoryError, struct.error), incoming:
            while incoming.readline() not in (_GREETING, b""):
                pass
            while True:
                (length,) = _LENGTH.unpack(incoming.read(_LENGTH.size))
                if len(content := incoming.read(length)) < length:
                    break
                self._received.put(content)
                del content
        on_end()
        self._received.put(None)


class Child:
    """A child is a process that runs a module's `main`, and exchanges pickles with its parent."""

    def __init__(self, module: str) -> None:
        # With -m the module would be __main__, and a second copy if anything imported it. What it
        # prints is dropped: a library's warning could quote the data, and would break the log.
        self._process = start_python("-c", f"from {module} import main; main()")
        self._connection = PipePair(
            cast(IO[bytes], self._process.stdout), cast(IO[bytes], self._process.stdin)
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
            return self._connection.receive(seconds)

    def stop(self) -> None:
        self._process.kill()
        self._connection.close()
        self._process.wait()

    @contextmanager
    def _lost_on_error(self) -> Iterator[None]:
        try:
            yield
        # A pipe that this side has closed gives a ValueError.
        except (EOFError, OSError, ValueError, MemoryError):
            self.stop()
            raise WorkerLostError from None


@contextmanager
def serving_the_parent() -> Iterator[PipePair]:
    """Give a child's `main` its connection, and end the process with the block or the parent.

    After any error the connection may be in the middle of a message, so there is no going on.
    """
    # When the machine runs out of memory, Linux should take this process and not the server.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_bytes(b"1000")
    try:
        yield PipePair(*take_pipes(), on_end=lambda: os._exit(0))
    finally:
        os._exit(0)
