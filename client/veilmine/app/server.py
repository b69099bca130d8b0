"""Serving the app on loopback, from its start until the last copy of the sales is deleted."""

import socket
import threading
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import uvicorn

import veilmine
from veilmine.app.gate import OwnerOnly
from veilmine.app.routes import application
from veilmine.app.session import Session, Source
from veilmine.scratch import scratch_folder
from veilmine_common.files import unreadable

_LOOPBACK = "127.0.0.1"
# For a request that is under way, such as an upload, when the app is told to stop.
_LAST_REQUEST_SECONDS = 1
_REDIRECT = """<!DOCTYPE html>
<meta http-equiv="refresh" content="0; url={address}">
<title>Veilmine</title>
<a href="{address}">Open Veilmine</a>
"""


def serve(
    files: Sequence[Path], port: int, on_ready: Callable[[str], None], opens_browser: bool
) -> None:
    """Run the app until the owner quits it. `on_ready` hears its address, with the launch token."""
    sources = [Source(_readable(path), path.name) for path in files]
    with (
        _listening(port) as listener,
        scratch_folder() as folder,
        veilmine.EmbeddedProvider() as provider,
        closing(Session(folder, provider, sources)) as session,
    ):

        def stop() -> None:
            server.should_exit = True

        gate = OwnerOnly(application(session, stop), *listener.getsockname())
        config = uvicorn.Config(
            gate,
            http="h11",
            ws="none",
            loop="asyncio",
            lifespan="off",
            proxy_headers=False,
            server_header=False,
            # The log of requests would hold the token and the names of files.
            access_log=False,
            log_level="error",
            timeout_graceful_shutdown=_LAST_REQUEST_SECONDS,
        )
        server = uvicorn.Server(config)
        on_ready(gate.address)
        if opens_browser:
            _open_in_browser(gate.address, folder)
        server.run([listener])


def _open_in_browser(address: str, private_folder: Path) -> None:
    """Through a page that redirects, since other users can read a browser's arguments."""
    page = private_folder / "open-veilmine.html"
    page.write_text(_REDIRECT.format(address=address), encoding="utf-8", newline="")
    # Some browsers do not return until they are closed.
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


def _readable(path: Path) -> Path:
    try:
        with path.open("rb"):
            return path.absolute()
    except OSError as error:
        raise unreadable(path, error) from None


def _listening(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except (OSError, OverflowError):
        raise veilmine.InputError(
            f"Port {port} is in use or not allowed. Choose another, or name none."
        ) from None
    # A small answer would otherwise wait for the browser to acknowledge its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
