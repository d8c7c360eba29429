"""Keeps out whoever merely reaches the port: by default, all without the link's secret."""

import secrets
from abc import ABC, abstractmethod

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from voicefed_dashboard.roles import Person, introduce
from voicefed_dashboard.team import LOOPBACK

RESTRICTED_TYPE = "application/vnd.voicefed.restricted"  # of a download that no viewer may have
REFUSAL = (
    "This page needs its secret.\n"
    "Open the whole link that was printed in the terminal. It changes at each start.\n"
)


class Guard(ABC):
    """Stands before every page, file and WebSocket of `app`."""

    def __init__(self, app: ASGIApp, *, secure: bool = False) -> None:
        self.app, self._secure = app, secure

    @abstractmethod
    def choose(self, connection: HTTPConnection) -> ASGIApp:
        """What answers this connection: the app, or a refusal.

        Streamlit asks an outside service for this machine's address when a WebSocket has a
        foreign origin, so it must never see one.
        """

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": self._headers(message, scope["path"])}
            await send(message)

        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        else:
            await self.choose(HTTPConnection(scope))(scope, receive, guarded)

    def _headers(self, start: Message, path: str) -> list[tuple[bytes, bytes]]:
        headers = MutableHeaders(raw=list(start.get("headers", ())))
        headers["x-frame-options"] = "DENY"
        if start["status"] >= 400 or not path.startswith("/static/"):
            headers["cache-control"] = "no-store"  # or a download would stay in a cache on disk
        # Streamlit does not mark its login's cookies, so plain HTTP would carry them too.
        mark = b"; Secure" if self._secure else b""
        return [
            (key, value + mark if key == b"set-cookie" else value) for key, value in headers.raw
        ]


class Gate(Guard):
    """Admits whoever has the link, as a coordinator.

    A link's `token` is exchanged for a cookie, so the secret leaves the address bar at once.
    """

    def __init__(self, app: ASGIApp, *, port: int) -> None:
        super().__init__(app)
        self._address = f"http://{LOOPBACK}:{port}/"
        self._cookie = f"voicefed-{port}"  # browsers share cookies between a host's ports
        self._secret = secrets.token_urlsafe(32)
        self._ticket: str | None = None

    @property
    def link(self) -> str:
        return f"{self._address}?token={self._secret}"

    def one_time_link(self) -> str:
        """For a browser's command line, which the machine's other users can read."""
        self._ticket = secrets.token_urlsafe(32)
        return f"{self._address}?token={self._ticket}"

    def choose(self, connection: HTTPConnection) -> ASGIApp:
        known = _same(connection.cookies.get(self._cookie, ""), self._secret)
        if connection.scope["type"] == "websocket":
            own = f"http://{connection.headers.get('host')}"
            if known and connection.headers.get("origin") == own:
                return self._session
            return WebSocketClose(code=1008)
        token = connection.query_params.get("token")
        if token is not None and (self._redeem(token) or known):
            return self._admit(connection)
        return self.app if known else PlainTextResponse(REFUSAL, status_code=403)

    async def _session(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.app(introduce(scope, Person("coordinator")), receive, send)

    def _redeem(self, token: str) -> bool:
        if self._ticket is not None and _same(token, self._ticket):
            self._ticket = None
            return True
        return _same(token, self._secret)

    def _admit(self, connection: HTTPConnection) -> Response:
        response = RedirectResponse(connection.url.remove_query_params("token"), status_code=303)
        response.set_cookie(self._cookie, self._secret, httponly=True, samesite="lax")
        return response


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
