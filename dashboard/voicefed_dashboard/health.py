"""Asks a dashboard whether it works."""

from contextlib import closing
from http.client import HTTPConnection, HTTPException

from voicefed.operations.health import UnhealthyError, local_host

HEALTH = "/healthz"
ANSWER_SECONDS = 15  # longer than the dashboard waits for its database


def require_healthy(host: str, port: int) -> None:
    try:
        with closing(HTTPConnection(local_host(host), port, ANSWER_SECONDS)) as connection:
            connection.request("GET", HEALTH)
            answer = connection.getresponse().read(100)
    except (OSError, HTTPException) as error:
        raise UnhealthyError(
            f"No dashboard answers on {host}:{port}: {error}.\n"
            "Start it, or give its port with --port."
        ) from error
    if answer != b"ok\n":
        raise UnhealthyError(
            f"The dashboard on {host}:{port} is stopping, or cannot read its database.\n"
            "Read its log."
        )
