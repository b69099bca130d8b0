"""Small logs and graphs for the tests of conversations."""

from datetime import UTC, datetime, timedelta, timezone

START = datetime(2026, 3, 2, 12, tzinfo=UTC)

# Binzagr's thesis, Table 3.2.
FIVE_SERVICES = [
    ("1", "2", 0.4),
    ("1", "3", 0.6),
    ("1", "4", 0.2),
    ("2", "1", 0.5),
    ("3", "5", 0.9),
    ("4", "5", 0.3),
    ("5", "3", 0.9),
]


def line(client, second, path, status=200, hours=0, tail=""):
    time = (START + timedelta(seconds=second)).astimezone(timezone(timedelta(hours=hours)))
    return f'{client} - - [{time:%d/%b/%Y:%H:%M:%S %z}] "GET {path} HTTP/1.1" {status} 512{tail}\n'


def visits(*routes):
    """The lines of one client for each route, whose calls are 3 seconds apart."""
    return [
        line(f"10.0.{number >> 8}.{number & 255}", number + 3 * step, f"/{name}")
        for number, route in enumerate(routes)
        for step, name in enumerate(route.split())
    ]


def written(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(lines), encoding="utf-8", newline="")
    return path
