"""A team's gate: Streamlit's OIDC login, and a role before anything is served.

Streamlit asks for a login only where a page's code does. By itself it serves the page's shell, a
session, metrics, uploads and any download whose address is known to anyone; its login lasts 30
days, and is not looked at again on an open connection.
"""

import json
import time
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlencode

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose
from streamlit.auth_util import get_cookie_with_chunks
from streamlit.user_info import generate_login_redirect_url
from streamlit.web.server.server_util import AUTH_COOKIE_NAME
from streamlit.web.server.starlette.starlette_app_utils import decode_signed_value

from voicefed_dashboard.access import RESTRICTED_TYPE, Guard
from voicefed_dashboard.doorstep import no_role_page, sign_in_page
from voicefed_dashboard.roles import Person, introduce
from voicefed_dashboard.team import Team

SIGN_IN, SIGN_OUT, CALLBACK = "/auth/start", "/auth/logout", "/oauth2callback"
UPLOADS = "/_stcore/upload_file"
DESTINATION = "voicefed-destination"  # a cookie: the page that was asked for before signing in
COORDINATORS_ONLY = PlainTextResponse("Only a coordinator can do this.\n", status_code=403)


class Login(NamedTuple):
    cookie: bytes
    claims: dict[str, Any]
    ends_at: float


class TeamGate(Guard):
    def __init__(self, app: ASGIApp, team: Team) -> None:
        super().__init__(app, secure=team.address.scheme == "https")
        self._team = team
        self._signed_out: dict[bytes, float] = {}  # each with when it would have ended anyway

    def choose(self, connection: HTTPConnection) -> ASGIApp:
        login, path = self._login(connection), connection.scope["path"]
        role = self._team.role_of(login.claims) if login else None
        if connection.scope["type"] == "websocket":
            if login and role and connection.headers.get("origin") == self._team.origin:
                return self._session(login, Person(role, login.claims["email"].lower()))
            return WebSocketClose(code=1008)
        if path == SIGN_IN:
            return self._start(connection.query_params.get("to", "/"))
        if path == SIGN_OUT and login and role:
            still = {key: end for key, end in self._signed_out.items() if end > time.time()}
            self._signed_out = still | {login.cookie: login.ends_at}
        if path in ("/auth/login", CALLBACK, SIGN_OUT):
            return self.app
        if login is None:
            wanted = f"{quote(path)}?{connection.url.query}".removesuffix("?")
            return HTMLResponse(sign_in_page(f"{SIGN_IN}?{urlencode({'to': wanted})}"), 403)
        if role is None:
            return HTMLResponse(no_role_page(SIGN_OUT, login.claims.get("email")), 403)
        if path == "/" and DESTINATION in connection.cookies:
            return self._resume(unquote(connection.cookies[DESTINATION]))
        if role == "coordinator":
            return self.app
        return COORDINATORS_ONLY if path.startswith(UPLOADS) else self._for_viewer

    def _login(self, connection: HTTPConnection) -> Login | None:
        secret = self._team.cookie_secret.get_secret_value()
        cookie = get_cookie_with_chunks(
            lambda name: decode_signed_value(secret, name, connection.cookies.get(name, "")),
            AUTH_COOKIE_NAME,
        )
        if cookie is None or (claims := json.loads(cookie)).get("origin") != self._team.origin:
            return None
        login = Login(cookie, claims, claims["iat"] + 3600 * self._team.login_hours)
        return login if self._lasts(login) else None

    def _lasts(self, login: Login) -> bool:
        return time.time() < login.ends_at and login.cookie not in self._signed_out

    def _start(self, destination: str) -> Response:
        response = RedirectResponse(generate_login_redirect_url("default"), status_code=303)
        response.set_cookie(DESTINATION, quote(destination, safe=""), max_age=600, httponly=True)
        return response

    def _resume(self, destination: str) -> Response:
        response = RedirectResponse(f"{self._team.origin}/{destination.lstrip('/')}", 303)
        response.delete_cookie(DESTINATION)
        return response

    def _session(self, login: Login, person: Person) -> ASGIApp:
        """An open tab is cut off at its first message after its login has ended."""

        async def session(scope: Scope, receive: Receive, send: Send) -> None:
            async def while_it_lasts() -> Message:
                message = await receive()
                if message["type"] != "websocket.receive" or self._lasts(login):
                    return message
                with suppress(OSError):  # the browser has gone already
                    await send({"type": "websocket.close", "code": 1008})
                return {"type": "websocket.disconnect", "code": 1008}

            await self.app(introduce(scope, person), while_it_lasts, send)

        return session

    async def _for_viewer(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A download's address may be in a proxy's log, so knowing it is not enough."""
        withheld = False

        async def unless_restricted(message: Message) -> None:
            nonlocal withheld
            if message["type"] == "http.response.start":
                withheld = Headers(scope=message).get("content-type") == RESTRICTED_TYPE
            if not withheld:
                await send(message)

        await self.app(scope, receive, unless_restricted)
        if withheld:
            await COORDINATORS_ONLY(scope, receive, send)
