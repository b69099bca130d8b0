"""Sealed messages on disk: each is its length, then its bytes."""

import struct
from collections.abc import Iterable, Iterator
from typing import IO, Any, Protocol

from google.protobuf.message import DecodeError, Message

from veilmine_common import system
from veilmine_common.errors import TamperingError
from veilmine_common.protocol.limits import MAX_MESSAGE_BYTES
from veilmine_common.wire import mining_pb2 as wire

_LENGTH = struct.Struct(">I")


class Openable(Protocol):
    """A file's path, or what stands for one if the file has no name."""

    def open(self, mode: str) -> IO[Any]: ...


def size_of(messages: Iterable[Message]) -> int:
    """The bytes that these messages take in a file."""
    return sum(_LENGTH.size + message.ByteSize() for message in messages)


def write(path: Openable, offset: int, messages: Iterable[Message], *, durably: bool = True) -> int:
    """Write into a file that exists, in place of all after `offset`. Returns the new size."""
    with path.open("r+b") as file:
        file.truncate(offset)
        file.seek(offset)
        for message in messages:
            _append(file, message)
        file.flush()
        if durably:
            system.sync_file(file.fileno())
        return file.tell()


def copied_to(path: Openable, batches: Iterable[wire.Batch]) -> Iterator[wire.Batch]:
    """The same batches, each written as it is taken."""
    with path.open("wb") as file:
        for batch in batches:
            _append(file, batch)
            yield batch


def read_header(path: Openable) -> wire.RoundHeader:
    """The header with which a request's file begins. Its batches follow."""
    header = wire.RoundHeader()
    _parse(header, next(_contents(path, 0), b""))
    return header


def read_batches(path: Openable, offset: int = 0) -> Iterator[wire.Batch]:
    for content in _contents(path, offset):
        batch = wire.Batch()
        _parse(batch, content)
        yield batch


def _append(file: IO[bytes], message: Message) -> None:
    content = message.SerializeToString()
    file.write(_LENGTH.pack(len(content)))
    file.write(content)


def _contents(path: Openable, offset: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(offset)
        while prefix := file.read(_LENGTH.size):
            length = int.from_bytes(prefix, "big")
            if length > MAX_MESSAGE_BYTES or len(content := file.read(length)) < length:
                raise _damaged()
            yield content


def _parse(message: Message, content: bytes) -> None:
    try:
        message.ParseFromString(content)
    except DecodeError:
        raise _damaged() from None


def _damaged() -> TamperingError:
    return TamperingError("A stored part of the job is damaged. Send the job again.")
