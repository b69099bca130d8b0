"""Where Spark runs: on this machine, or on a standalone cluster that shares a secret."""

import os
import re
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from veilmine_common.errors import ExchangeError, InputError
from veilmine_common.protocol.invite import Address

DEFAULT_MASTER = "local[*]"
SECRET_VARIABLE = "VEILMINE_SPARK_SECRET"
SECRET_FILE_VARIABLE = "VEILMINE_SPARK_SECRET_FILE"
_CONNECT_SECONDS = 5


@dataclass(frozen=True)
class Master:
    """A master is a Spark URL, with the addresses and the secret if it names a cluster."""

    url: str
    # None of either in local mode, where Spark makes up its own secret.
    addresses: tuple[Address, ...] = ()
    secret: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, url: str) -> Self:
        """Parse a URL. A cluster's secret comes from the environment, as arguments are public."""
        if re.fullmatch(r"local(\[(\*|[1-9][0-9]*)\])?", url):
            return cls(url)
        if not url.startswith("spark://"):
            raise InputError(
                f"{url!r} is not a Spark master. Use local[*], local[N] or spark://HOST:PORT."
            )
        addresses = tuple(map(Address.parse, url.removeprefix("spark://").split(",")))
        return cls(url, addresses, cluster_secret())

    def own_host(self) -> str:
        """Return this machine's address as the master sees it, or fail if no master answers."""
        if not self.addresses:
            return "127.0.0.1"
        for address in self.addresses:
            target = (address.host.strip("[]"), address.port)
            with suppress(OSError), socket.create_connection(target, _CONNECT_SECONDS) as probe:
                return str(probe.getsockname()[0])
        raise ExchangeError(
            f"The Spark master at {self.url} cannot be reached. Start it, or check the address."
        )


def cluster_secret() -> str:
    secret = os.environ.get(SECRET_VARIABLE, "")
    if not secret and (path := os.environ.get(SECRET_FILE_VARIABLE)):
        try:
            secret = Path(path).read_text(encoding="utf-8")
        except (OSError, UnicodeError):
            raise InputError(
                f"The file that {SECRET_FILE_VARIABLE} names cannot be read as text. "
                "Check the path and its permissions."
            ) from None
    if not secret.strip():
        raise InputError(
            f"A Spark cluster needs its secret. Set {SECRET_FILE_VARIABLE} to the file that "
            f"holds it, or {SECRET_VARIABLE} to the secret itself."
        )
    return secret.strip()
