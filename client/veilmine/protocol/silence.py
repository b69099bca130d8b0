"""How long a provider may be silent before its connection counts as dead.

Any byte from the provider shows that it is there, so a slow answer is never cut off. But nothing
need come back while a request is still on its way, and a proxy's buffer hides how far it has got.
So a request is also given the time that its size needs.
"""

import time

# Besides the request's time on its way.
SILENT_SECONDS = 15.0
# Assumed until a request has been timed. At this rate a megabyte still meets its deadline.
SLOWEST_BYTES_PER_SECOND = 4000.0
# A smaller request times the link's delay more than its rate.
_TIMED_BYTES = 2**16
# A link that slows down by more than this costs one repeated call.
_SLOWDOWN = 4


class SilenceLimit:
    """The limit on one connection, which follows the rate of its latest large request."""

    def __init__(self) -> None:
        self._bytes_per_second = 0.0

    def is_past(self, size: int, sent_at: float, heard_at: float) -> bool:
        """Whether to give up on a request. The times are those of `time.monotonic`."""
        rate = max(self._bytes_per_second / _SLOWDOWN, SLOWEST_BYTES_PER_SECOND)
        return time.monotonic() > max(sent_at + size / rate, heard_at) + SILENT_SECONDS

    def note_answer(self, size: int, sent_at: float) -> None:
        if size >= _TIMED_BYTES:
            # A clock may tick only every few milliseconds.
            self._bytes_per_second = size / max(time.monotonic() - sent_at, 0.001)

    def forget_rate(self) -> None:
        """Give the next try all the time that the slowest link needs."""
        self._bytes_per_second = 0.0
