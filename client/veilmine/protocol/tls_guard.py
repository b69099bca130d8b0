"""A relay on loopback that lets a connection to the provider go on only if it is TLS 1.3.

grpcio can neither set a client's lowest TLS version nor tell which it got. But the server names
the version in its first message, in the clear, and the handshake authenticates that message. So
gRPC connects through this relay, which withholds any other version's hello, and no call can start.
It holds no key and changes no byte: TLS still runs from gRPC to the provider. As every byte
passes it, it also knows when the provider was last heard.
"""

import asyncio
import base64
import ipaddress
import math
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import SplitResult, unquote, urlsplit

from veilmine_common.protocol.invite import Address

_LOOPBACK_HOSTS = ("127.", "localhost", "[::1]")
_HANDSHAKE_SECONDS = 20
# Before the host's next address is tried beside the first (RFC 8305).
_NEXT_ADDRESS_SECONDS = 0.25
_CHUNK_BYTES = 2**20

# From RFC 8446.
_ALERT, _HANDSHAKE = 21, 22
_PROTOCOL_VERSION_ALERT = b"\x02\x46"
_SERVER_HELLO = 2
_SESSION_ID_AT = 38
_SUPPORTED_VERSIONS, _TLS_1_3 = 43, b"\x03\x04"
_MAX_HELLO_BYTES = 2**17

_Link = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class TlsGuard:
    """The relay to one provider. gRPC connects to its `address`."""

    def __init__(self, listener: socket.socket, provider: Address) -> None:
        self.address = Address(*listener.getsockname())
        # Whether the latest handshake was for an older version.
        self.has_refused = False
        self._listener, self._provider, self._proxy = listener, provider, proxy_for(provider)
        # When a byte last came from the provider, by `time.monotonic`.
        self.heard_at = -math.inf
        self._relays: set[asyncio.Task[None]] = set()

    def hang_up(self) -> None:
        """Close the open connections, so that gRPC makes a new one. Any thread may call this."""
        for relay in self._relays.copy():
            relay.get_loop().call_soon_threadsafe(relay.cancel)

    async def serve(self) -> None:
        self._listener.setblocking(False)
        async with asyncio.TaskGroup() as relays:
            while True:
                with suppress(ConnectionError):
                    accepted, _ = await asyncio.get_running_loop().sock_accept(self._listener)
                    relay = relays.create_task(self._relay(accepted))
                    self._relays.add(relay)
                    relay.add_done_callback(self._relays.discard)

    async def _relay(self, accepted: socket.socket) -> None:
        """Any failure closes both ends, which gRPC reports as a provider that cannot be reached."""
        with suppress(Exception), ExitStack() as cleanup:
            accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            from_grpc, to_grpc = _held(await asyncio.open_connection(sock=accepted), cleanup)
            async with asyncio.TaskGroup() as directions:
                async with asyncio.timeout(_HANDSHAKE_SECONDS):
                    from_provider, to_provider = await self._reach_provider(cleanup)
                    directions.create_task(_copy(from_grpc, to_provider))
                    records, is_tls_1_3 = await read_server_hello(from_provider)
                self.has_refused = not is_tls_1_3
                if self.has_refused:
                    raise ConnectionAbortedError
                self._hear()
                to_grpc.write(records)
                await _copy(from_provider, to_grpc, self._hear)

    def _hear(self) -> None:
        self.heard_at = time.monotonic()

    async def _reach_provider(self, cleanup: ExitStack) -> _Link:
        provider, proxy = self._provider, self._proxy
        host = proxy.hostname if proxy else provider.host.strip("[]")
        port = (proxy.port or 443) if proxy else provider.port
        opening = asyncio.open_connection(host, port, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS)
        reader, writer = _held(await opening, cleanup)
        if proxy:
            lines = [f"CONNECT {provider} HTTP/1.1", f"Host: {provider}"]
            if user := unquote(proxy.netloc.rpartition("@")[0]).encode():
                lines.append(f"Proxy-Authorization: Basic {base64.b64encode(user).decode()}")
            writer.write("\r\n".join([*lines, "", ""]).encode())
            if not (await reader.readuntil(b"\r\n\r\n")).split()[1].startswith(b"2"):
                raise ConnectionRefusedError
        return reader, writer


@contextmanager
def guarding(provider: Address) -> Iterator[TlsGuard]:
    """A guard that runs in a thread of its own for the length of the block."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        guard, loop = TlsGuard(listener, provider), asyncio.new_event_loop()
        serving = loop.create_task(guard.serve())
        # The caller's thread may have an event loop of its own, as in a notebook.
        thread = threading.Thread(
            target=lambda: loop.run_until_complete(asyncio.wait([serving])), daemon=True
        )
        thread.start()
        try:
            yield guard
        finally:
            loop.call_soon_threadsafe(serving.cancel)
            thread.join()
            loop.close()


async def read_server_hello(reader: asyncio.StreamReader) -> tuple[bytes, bool]:
    """The records of the server's hello, and whether it chooses TLS 1.3. Anything else raises."""
    records, hello = bytearray(), bytearray()
    while len(hello) < (size := 4 + int.from_bytes(hello[1:4])):
        header = await reader.readexactly(5)
        if header[0] not in (_ALERT, _HANDSHAKE) or len(records) > _MAX_HELLO_BYTES:
            raise ConnectionAbortedError
        content = await reader.readexactly(int.from_bytes(header[3:]))
        records += header + content
        if header[0] == _HANDSHAKE:
            hello += content
        elif content == _PROTOCOL_VERSION_ALERT:
            return bytes(records), False
        else:
            raise ConnectionAbortedError
    if hello[0] != _SERVER_HELLO or size <= _SESSION_ID_AT:
        raise ConnectionAbortedError
    # After the session id come the cipher suite, the compression and the extensions' length.
    at = _SESSION_ID_AT + 1 + hello[_SESSION_ID_AT] + 2 + 1 + 2
    while at + 4 <= size:
        kind, length = int.from_bytes(hello[at : at + 2]), int.from_bytes(hello[at + 2 : at + 4])
        at += 4 + length
        if kind == _SUPPORTED_VERSIONS:
            return bytes(records), at <= size and hello[at - length : at] == _TLS_1_3
    return bytes(records), False


def proxy_for(provider: Address) -> SplitResult | None:
    """The HTTP proxy that gRPC itself would take from the environment; none for loopback."""
    host = provider.host.strip("[]").lower()
    exempt = map(str.strip, _first_set("no_grpc_proxy", "no_proxy").lower().split(","))
    if provider.host.startswith(_LOOPBACK_HOSTS) or any(_covers(each, host) for each in exempt):
        return None
    with suppress(ValueError):
        proxy = urlsplit(_first_set("grpc_proxy", "https_proxy", "http_proxy"))
        if proxy.scheme == "http" and proxy.hostname:
            return proxy
    return None


def _first_set(*variables: str) -> str:
    return next((os.environ[name] for name in variables if name in os.environ), "")


def _covers(entry: str, host: str) -> bool:
    """Whether an entry of no_proxy, which is a network or the end of a name, has this host."""
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    return bool(entry) and host.endswith(entry)


def _held(link: _Link, cleanup: ExitStack) -> _Link:
    """The link, set to be closed by `cleanup`."""
    transport = link[1].transport
    # `drain` then leaves nothing unsent, so closing at once loses nothing.
    transport.set_write_buffer_limits(0)
    cleanup.callback(transport.abort)
    return link


async def _copy(
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    on_chunk: Callable[[], None] = lambda: None,
) -> None:
    while chunk := await reader.read(_CHUNK_BYTES):
        on_chunk()
        writer.write(chunk)
        await writer.drain()
    # Raising ends the other direction too.
    raise EOFError
