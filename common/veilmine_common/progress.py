"""How long work reports on itself."""

from collections.abc import Callable
from enum import Enum


class Stage(Enum):
    """What long work is doing. The value is the text that a progress bar shows."""

    READING = "Reading the baskets"
    READING_LOGS = "Reading the logs"
    STARTING = "Starting the miner"
    CONNECTING = "Connecting to the provider"
    RECONNECTING = "Waiting for the provider to come back"
    SENDING = "Sealing and sending"
    QUEUED = "Waiting for the provider"
    WAITING = "Waiting for the other members"
    COMPILING = "Compiling (first run only)"
    MINING = "Finding itemsets"
    ENCRYPTING = "Encrypting and sending"
    COUNTING = "Counting on ciphertext"
    DERIVING_RULES = "Deriving rules"
    RECEIVING = "Receiving the result"
    CHECKING = "Checking the result"
    HIDING = "Hiding"
    READING_TABLE = "Reading the table"
    GROUPING = "Grouping the rows"
    CHARTING = "Trying other values of k"
    AUDITING = "Matching symbols to items"
    WRITING = "Writing"


# Called with a stage, the steps done and the steps in all (0 if unknown). It may be called from
# any thread, and stops the work by raising.
OnProgress = Callable[[Stage, int, int], None]


def ignore_progress(stage: Stage, done: int, total: int) -> None:
    """The default listener."""
