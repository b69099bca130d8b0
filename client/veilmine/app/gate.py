"""The one gate before every route. It refuses whatever it does not positively allow.

1. The Host is the app's own, which stops DNS rebinding.
2. So is the Origin. Only a GET may have none.
3. The request has the session's secret, in a header: a cookie would go to other ports too.

The launch token stands in for the secret in two cases. It buys the secret, once. And it fetches the
frame, which is the same for everyone and which a browser must load without a header.
"""

import secrets

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECRET_HEADER = "veilmine-session"
FRAME_PATHS = ("/", "/app.css", "/app.js")
SESSION_PATH = "/session"

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    # The browser's cache must not keep a copy of the sales.
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
_REFUSAL = "This address does not open Veilmine. Use the one that it showed when it started.\n"


class OwnerOnly:
    """An ASGI application that passes only the owner's requests on to `app`."""

    def __init__(self, app: ASGIApp, host: str, port: int) -> None:
        self._app = app
        # A browser leaves the usual port out.
        self._host = f"{host}:{port}".removesuffix(":80")
        self._token, self._secret = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        self._is_token_spent = False

    @property
    def address(self) -> str:
        return f"http://{self._host}/?token={self._token}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = ((name.encode(), value.encode()) for name, value in _HEADERS.items())
                message["headers"] = [*message["headers"], *added]
            await send(message)

        if scope["type"] == "http":
            await self._answerer(Request(scope))(scope, receive, send_with_headers)

    def _answerer(self, request: Request) -> ASGIApp:
        headers, method, path = request.headers, request.method, request.scope["path"]
        origins = headers.getlist("origin")
        is_own_origin = origins == [f"http://{self._host}"] or (method == "GET" and not origins)
        if headers.getlist("host") == [self._host] and is_own_origin:
            if _is_same(headers.get(SECRET_HEADER, ""), self._secret):
                return self._app
            if _is_same(request.query_params.get("token", ""), self._token):
                if method == "GET" and path in FRAME_PATHS:
                    return self._app
                if method == "POST" and path == SESSION_PATH and not self._is_token_spent:
                    self._is_token_spent = True
                    return Response(self._secret, media_type="text/plain")
        return PlainTextResponse(_REFUSAL, 403)


def _is_same(given: str, expected: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), expected.encode())
