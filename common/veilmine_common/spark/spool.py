"""Data for the executors that need not fit in the driver's memory, nor lie on a shared disk.

Records are sealed under a fresh key and appended to an unnamed temporary file. A task gets a
`SpoolTicket`, through Spark's encrypted channel, and fetches its partition from the driver.
They stay sealed on the way, and Spark can run the task again for as long as the spool is open.
"""

import os
import secrets
import socket
import struct
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

if TYPE_CHECKING:
    from pyspark import SparkContext

_NAME_BYTES = 32
_REQUEST_SECONDS = 10
_TRANSFER_SECONDS = 120
# A record's partition and its place there. As the nonce, it also keeps records from being swapped.
_POSITION = struct.Struct(">IQ")


class SpoolError(Exception):
    """An executor raises this when a record is missing, so that Spark tries the task again."""


@dataclass(frozen=True)
class SpoolTicket:
    """A ticket holds all that a task needs to fetch one partition and open it."""

    host: str
    port: int
    partition: int
    sizes: tuple[int, ...]
    name: bytes = field(repr=False)
    key: bytes = field(repr=False)

    def records(self) -> Iterator[bytes]:
        cipher = AESGCM(self.key)
        try:
            with socket.create_connection((self.host, self.port), _TRANSFER_SECONDS) as driver:
                driver.sendall(self.name)
                with driver.makefile("rb") as stream:
                    for place, size in enumerate(self.sizes):
                        nonce = _POSITION.pack(self.partition, place)
                        yield cipher.decrypt(nonce, stream.read(size), None)
        except (OSError, InvalidTag) as error:
            raise SpoolError("A record did not arrive whole from the driver.") from error


class Spool:
    """A spool holds sealed records by partition. One thread fills it, then asks for tickets."""

    def __init__(self, partitions: int) -> None:
        self._key = AESGCM.generate_key(256)
        self._cipher = AESGCM(self._key)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._extents: list[list[tuple[int, int]]] = []
        self._partition_of_name: dict[bytes, int] = {}
        for _ in range(partitions):
            self.add_partition()
        self._listener: socket.socket | None = None
        # The writer and all readers share the file's one position.
        self._position = threading.Lock()

    def add_partition(self) -> int:
        partition = self._partition_of_name[secrets.token_bytes(_NAME_BYTES)] = len(self._extents)
        self._extents.append([])
        return partition

    def append(self, partition: int, record: bytes) -> None:
        extents = self._extents[partition]
        sealed = self._cipher.encrypt(_POSITION.pack(partition, len(extents)), record, None)
        with self._position:
            extents.append((self._file.seek(0, os.SEEK_END), len(sealed)))
            self._file.write(sealed)

    def tickets(self, context: "SparkContext") -> list[SpoolTicket]:
        """Return a ticket for each partition, and listen on a new port of the driver's address."""
        self._file.flush()
        settings = context.getConf()
        host = settings.get("spark.driver.host", "").strip("[]")
        if self._listener is None:
            bound = settings.get("spark.driver.bindAddress", host).strip("[]")
            family = socket.AF_INET6 if ":" in bound else socket.AF_INET
            self._listener = socket.create_server((bound, 0), family=family)
            threading.Thread(target=self._accept, args=[self._listener], daemon=True).start()
        port = self._listener.getsockname()[1]
        return [
            SpoolTicket(host, port, partition, tuple(size for _, size in extents), name, self._key)
            for (name, partition), extents in zip(
                self._partition_of_name.items(), self._extents, strict=True
            )
        ]

    def close(self) -> None:
        if self._listener:
            # Closing alone would not wake the thread that waits in accept.
            with self._listener, suppress(OSError):
                self._listener.shutdown(socket.SHUT_RDWR)
        with self._position:
            self._file.close()

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                executor, _ = listener.accept()
                threading.Thread(target=self._send, args=[executor], daemon=True).start()

    def _send(self, executor: socket.socket) -> None:
        with executor, executor.makefile("rb") as stream, suppress(OSError, KeyError, ValueError):
            executor.settimeout(_REQUEST_SECONDS)
            extents = self._extents[self._partition_of_name[stream.read(_NAME_BYTES)]]
            executor.settimeout(_TRANSFER_SECONDS)
            for offset, size in extents:
                with self._position:
                    self._file.seek(offset)
                    sealed = self._file.read(size)
                executor.sendall(sealed)
