"""Serves a Streamlit app behind a gate, with no outbound calls."""

import gc
import logging
import socket
import threading
import webbrowser
from collections.abc import Callable, Mapping
from contextlib import suppress

import streamlit as st
import uvicorn
from starlette.concurrency import run_in_threadpool
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from streamlit.runtime import Runtime
from streamlit.web.bootstrap import load_config_options

from voicefed.errors import VoicefedError
from voicefed.federation.service import FaultLog, sigterm_interrupts
from voicefed_dashboard.access import Gate, Guard
from voicefed_dashboard.health import HEALTH
from voicefed_dashboard.login import TeamGate
from voicefed_dashboard.team import LOOPBACK, Team, require_safe_host
from voicefed_dashboard.theme import THEME

# These outrank any config.toml or STREAMLIT_ variable that the user has for other apps.
OPTIONS = {
    "browser.gatherUsageStats": False,
    "client.allowedOrigins": [],  # by default, Streamlit's cloud may frame and steer the page
    "client.disableDataExport": True,  # its CSV would hand names to a spreadsheet as formulas
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "global.developmentMode": False,
    "logger.enableRich": False,  # which would print a page's fault, and log nothing
    "logger.level": "warning",
    "server.address": LOOPBACK,
    "server.baseUrlPath": "",
    "server.enableAgentApi": False,
    "server.enableCORS": True,
    "server.enableStaticServing": False,
    "server.enableXsrfProtection": True,
    "server.fileWatcherType": "none",
    "server.headless": True,
}

log = logging.getLogger(__name__)


def serve(
    page: Callable[[], None],
    *,
    port: int,
    open_browser: bool,
    name: str = "Dashboard",
    options: Mapping[str, object] | None = None,
    team: Team | None = None,
    host: str = LOOPBACK,
    probe: Callable[[], object] = lambda: None,
) -> None:
    """Print the link, then draw `page` for each visitor until stopped.

    `options` are Streamlit's. `probe` raises while the pages cannot work.
    """
    require_safe_host(host, team)
    with _listen(host, port) as listener:
        port = listener.getsockname()[1]
        # Behind a proxy that rewrites Host, Streamlit would take the team's origin as foreign.
        own = {"server.port": port, "server.corsAllowedOrigins": [team.origin] if team else []}
        load_config_options({**OPTIONS, **THEME, **(options or {}), **own})
        gate: Guard
        if team:
            gate = TeamGate(st.App(page, secrets=team.streamlit_secrets()), team)
            link = first_link = f"{team.origin}/"
        else:
            gate = Gate(st.App(page), port=port)
            link, first_link = gate.link, gate.one_time_link()
        config = uvicorn.Config(
            _with_health(gate, probe),
            log_config=None,
            log_level="error",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
            ws_ping_timeout=600,  # a dropped connection takes the console's unsaved recordings
        )
        # Streamlit collects garbage after every page, and would walk the imported libraries too.
        gc.freeze()
        log.info("Listening on %s:%d", host, port)
        print(f"{name}: {link}", flush=True)  # not in the log, since a link can hold a secret
        if open_browser:
            # Some launchers return only when the browser closes.
            threading.Thread(target=webbrowser.open, args=[first_link], daemon=True).start()
        with suppress(KeyboardInterrupt), sigterm_interrupts():
            uvicorn.Server(config).run(sockets=[listener])


def _with_health(app: ASGIApp, probe: Callable[[], object]) -> ASGIApp:
    """Anyone may ask, so the answer is one word and the cause goes to the log."""
    faults = FaultLog(log)

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] != HEALTH:
            return await app(scope, receive, send)
        ready, _ = await Runtime.instance().is_ready_for_browser_connection
        try:
            await run_in_threadpool(probe)
            faults.clear()
        except VoicefedError as error:
            faults.note(error)
            ready = False
        word, status = ("ok\n", 200) if ready else ("unavailable\n", 503)
        await PlainTextResponse(word, status, {"cache-control": "no-store"})(scope, receive, send)

    return answer


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise VoicefedError(
            f"cannot listen on {host}:{port}: {cause}.\n"
            "Choose another port with --port, or any free one with --port 0."
        ) from error
