"""The provider's time, made safe against a machine's clock that is wrong.

Anything that expires uses `now`, which no change of the machine's clock moves. Only what clients
and operators compare with their own calendar uses `date`.
"""

import logging
import math
import time

from veilmine_provider.logs import log
from veilmine_provider.storage.database import StateDatabase

# A smaller difference is drift or a restart, and is followed at once.
TOLERANCE_SECONDS = 300
# A larger one is believed once the server has seen it for this long.
SETTLING_SECONDS = 6 * 3600


class Clock:
    """A clock counts the seconds that the server has run, and knows the date that they stand for.

    Only the server ticks and saves it. Any other process reads it as it was last saved.
    """

    def __init__(self, database: StateDatabase) -> None:
        self._database = database
        # A round may have changed since the last save.
        ((resumed_at, self._offset, self._doubted, self._latest_date),) = database.rows(
            "SELECT max(seconds, coalesce((SELECT max(changed_at) FROM rounds), 0)),"
            " date_offset, doubted_seconds, latest_date FROM clock"
        )
        self._zero = time.monotonic() - resumed_at
        self._ticked_at = self.now()
        self._seen_offset = time.time() - self._ticked_at

    def now(self) -> float:
        """Return the running time in seconds. It is no date, and stands still while none serves.

        A crash can set it back by the seconds since the last save, which only keeps things longer.
        """
        return float(time.monotonic() - self._zero)

    def date(self) -> float:
        """Return the Unix time: the machine's, unless that has lately fallen behind.

        A key that ends too late does no harm, while one that ends too early locks tenants out.
        """
        return float(max(time.time(), self.now() + self._offset))

    def date_of(self, moment: float) -> float:
        """Return the Unix time of a moment of `now`, if the server runs on without a break."""
        return self.date() + moment - self.now()

    def latest_possible_date(self) -> float | None:
        """Return the date after which nothing can have happened, or None if there is no telling."""
        is_behind = self.date() - time.time() > TOLERANCE_SECONDS
        return None if is_behind else float(max(self.date(), self._latest_date))

    def tick(self) -> None:
        """Compare the machine's clock with the running time, and believe it if it has settled."""
        now = self.now()
        offset = time.time() - now
        jump, difference = offset - self._seen_offset, offset - self._offset
        if has_jumped := abs(jump) > TOLERANCE_SECONDS:
            log("the clock jumped", logging.WARNING, seconds=round(jump))
        elif difference < -TOLERANCE_SECONDS and self._doubted >= 0:
            log("the clock is behind", logging.WARNING, seconds=round(-difference))
        if has_jumped or difference * self._doubted < 0:
            self._doubted = 0
        self._doubted += math.copysign(now - self._ticked_at, difference)
        self._ticked_at, self._seen_offset = now, offset
        if abs(difference) <= TOLERANCE_SECONDS or abs(self._doubted) >= SETTLING_SECONDS:
            self._offset, self._doubted = offset, 0
            self._latest_date = max(self._latest_date, now + offset)

    def save(self) -> None:
        self._database.change(
            "UPDATE clock SET seconds = ?, date_offset = ?, doubted_seconds = ?, latest_date = ?",
            *(self.now(), self._offset, self._doubted, self._latest_date),
        )
