"""The embedded provider: a second process on loopback, which ends when this one does."""

import subprocess
import tempfile
import threading
from contextlib import suppress
from types import TracebackType
from typing import TYPE_CHECKING, Self

from veilmine.protocol.embedded_messages import stopped
from veilmine_common.errors import BusyError, UnreachableError
from veilmine_common.processes import start_python

if TYPE_CHECKING:
    from veilmine_common.protocol.invite import Invite

_JVM_EXIT_SECONDS = 30


class EmbeddedProvider:
    """A provider in a second process on this machine.

    Starting one takes most of a small job's time, so `mine` can be given one to use again. Outside
    a `with` block, as in a notebook, it starts on first use and runs until `close` or the end of
    this process. If it has stopped by the next use, it starts again.
    """

    def __init__(self, engine: str = "native") -> None:
        self.engine = engine
        self._invite: Invite | None = None
        self._is_open = False
        self._starting = threading.Lock()

    def __enter__(self) -> Self:
        if self._is_open:
            return self
        self._errors = tempfile.TemporaryFile()
        # Nothing is written to its input. The provider exits when that closes.
        self._process = start_python(
            "-m", "veilmine_provider.embedded", self.engine, errors=self._errors
        )
        self._is_open, self._invite = True, None
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if not self._is_open:
            return
        self._is_open = False
        with self._errors, self._process:
            if self.engine == "spark":
                # Left to stop by itself, the provider exits only after its JVM has.
                with suppress(subprocess.TimeoutExpired):
                    self._process.communicate(timeout=_JVM_EXIT_SECONDS)
            self._process.kill()
            if isinstance(error, UnreachableError) and not isinstance(error, BusyError):
                self._errors.seek(0)
                logged = self._errors.read().decode(errors="replace").strip().splitlines()
                cause = logged[-1] if logged else "it was killed, perhaps for lack of memory"
                raise stopped(cause) from None

    def close(self) -> None:
        self.__exit__(None, None, None)

    @property
    def process_id(self) -> int:
        return self._process.pid

    def wait_for_invite(self) -> "Invite":
        """The invite to the running provider, which is started first if need be."""
        with self._starting:
            if self._invite and self._process.poll() is not None:
                self.close()
            self.__enter__()
            self._invite = self._invite or self._greeting()
            return self._invite

    def _greeting(self) -> "Invite":
        # Not at the top, so that the provider is starting while this loads.
        from veilmine_common.protocol.invite import Invite

        # Python's start-up hooks may print lines of their own first.
        for line in self._process.stdout or ():
            if line.startswith(b'{"format"'):
                return Invite.from_json(line, "The embedded provider's greeting")
        raise stopped("it did not start")
