"""The log: one JSON object per line, on standard error. It holds no data and no token."""

import json
import logging
from datetime import UTC, datetime

_logger = logging.getLogger("veilmine_provider")
# An embedded provider stays silent.
_logger.addHandler(logging.NullHandler())


def log(event: str, level: int = logging.INFO, /, **fields: object) -> None:
    """Log an event, with those of its fields that are not None."""
    given = {name: value for name, value in fields.items() if value is not None}
    _logger.log(level, event, extra={"fields": given})


def log_as_json() -> None:
    """Send the whole process's log, and its warnings, to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "event": record.getMessage()}
        return json.dumps(line | getattr(record, "fields", {}))
