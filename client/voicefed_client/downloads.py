"""Files from the coordinator, each asked for by its hash and checked against it."""

import hashlib
import time
from collections.abc import Callable

import httpx

from voicefed.errors import EncoderError, FederationError
from voicefed.federation.consent import FILES_PATH
from voicefed_client.fleet import RETRY_SECONDS, Fleet

MAX_FILE = 2**31  # bytes


def download(fleet: Fleet, digest: str) -> bytes:
    content, _ = fleet.call(FILES_PATH + digest, limit=MAX_FILE)
    if hashlib.sha256(content).hexdigest() != digest:
        raise FederationError(
            f"The coordinator's file does not have the promised hash {digest}.\n"
            "Tell the coordinator."
        )
    return content


def download_encoder(fleet: Fleet, digest: str, require_consent: Callable[[], None]) -> bytes:
    """Outlasts an outage of the coordinator, as the run does."""
    while True:
        try:
            return download(fleet, digest)
        except (httpx.HTTPError, FederationError) as error:
            busy = isinstance(error, httpx.HTTPStatusError) and error.response.is_server_error
            if not (busy or isinstance(error, httpx.TransportError)):
                raise EncoderError(
                    f"Cannot get the encoder: {str(error).splitlines()[0]}\nTell the coordinator."
                ) from error
        time.sleep(RETRY_SECONDS)
        require_consent()
