"""Does the coordinator in a folder work? It is asked as a site would ask it."""

import socket
import ssl
from pathlib import Path

from voicefed.federation.wire import Address
from voicefed.operations.health import Pulse, UnhealthyError, local_host, require_running
from voicefed_server.folder import LISTENING_FILE, LOCK_FILE
from voicefed_server.identity import Identity, read_identity
from voicefed_server.store.database import Database
from voicefed_server.store.summaries import SILENCE

ANSWER_SECONDS = 10


def require_healthy(folder: Path) -> None:
    identity = read_identity(folder)
    require_running(folder / LOCK_FILE, "voicefed-server serve")
    Database(folder).is_current()  # raises if it is out; opening the store would also migrate it
    if not Pulse(folder).is_within(SILENCE.total_seconds()):
        raise UnhealthyError(
            f"{folder}: the coordinator is still starting, or cannot use its database or disk.\n"
            "Read its log."
        )
    listening = Address.parse((folder / LISTENING_FILE).read_text(encoding="utf-8"))
    try:
        _ask(identity, listening._replace(host=local_host(listening.host)))
    except OSError as error:
        raise UnhealthyError(
            f"The coordinator does not answer on {listening}: {error}.\nRestart it."
        ) from error


def _ask(identity: Identity, address: Address) -> None:
    tls = ssl.create_default_context(cadata=identity.authority)
    with (
        socket.create_connection(address, ANSWER_SECONDS) as plain,
        tls.wrap_socket(plain, server_hostname=identity.address.host) as line,
    ):
        line.sendall(b"GET / HTTP/1.0\r\n\r\n")
        if not line.recv(64).startswith(b"HTTP/1.1 404"):  # the gate's answer to a stranger
            raise ConnectionError("its answer is not a coordinator's")
