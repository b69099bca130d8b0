"""One worker process per core, started on first use. SEAL holds the GIL, so no threads."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Protocol

from veilmine_common.errors import ExchangeError

if TYPE_CHECKING:
    from veilmine_provider.engines.blind.multiply import Piece

POLL_SECONDS = 0.25


class Pool(Protocol):
    """Somewhere to run pieces, `count` of them at once."""

    @property
    def count(self) -> int: ...

    def submit(self, piece: "Piece", abandoned: threading.Event) -> Future[list[bytes]]: ...


class Workers:
    def __init__(self, count: int) -> None:
        self.count = count
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="blind")
        self._own = threading.local()
        self._started: set[_Worker] = set()

    def submit(self, piece: "Piece", abandoned: threading.Event) -> Future[list[bytes]]:
        """Setting `abandoned` drops the piece, and kills its worker if it has begun."""
        return self._threads.submit(self._run, piece, abandoned)

    def stop(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in list(self._started):
            worker.stop()

    def _run(self, piece: "Piece", abandoned: threading.Event) -> list[bytes]:
        if abandoned.is_set():
            raise CancelledError
        worker: _Worker | None = getattr(self._own, "worker", None)
        if worker and not worker.is_alive():
            self._started.discard(worker)
            worker.stop()
            worker = None
        if not worker:
            worker = self._own.worker = _Worker()
            self._started.add(worker)
        return worker.run(piece, abandoned)


class _Worker:
    def __init__(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                # Nothing is written to this pipe. The worker exits when it closes.
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                # Ctrl-C should reach only the provider.
                start_new_session=True,
            )

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, piece: "Piece", abandoned: threading.Event) -> list[bytes]:
        try:
            self._connection.send(piece)
            while not self._connection.poll(POLL_SECONDS):
                if abandoned.is_set():
                    self.stop()
                    raise CancelledError
            answer: list[bytes] | Exception = self._connection.recv()
        except (EOFError, OSError, MemoryError):
            self.stop()
            raise ExchangeError("A worker stopped, perhaps for lack of memory") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def stop(self) -> None:
        with self._process:
            self._process.kill()
