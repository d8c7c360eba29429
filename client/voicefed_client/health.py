"""Does the site in a folder work? This makes no call: it reads what the running site leaves."""

import os
from pathlib import Path

from voicefed.operations.health import Pulse, UnhealthyError, require_running
from voicefed_client.folder import LOCK_FILE
from voicefed_client.ledger import Ledger

SILENT_SECONDS = 60  # an idle site's call is held for 20


def require_healthy(folder: Path) -> None:
    """No message names the manifest, since a container's engine keeps what a probe prints."""
    with Ledger(folder) as ledger:
        manifest = ledger.setting("manifest")
    require_running(folder / LOCK_FILE, "voicefed-client run")
    if not Pulse(folder).is_within(SILENT_SECONDS):
        raise UnhealthyError(
            f"{folder}: the site is not in touch with its coordinator, or cannot answer it.\n"
            "Read its log, or run `voicefed-client check`."
        )
    if not (manifest and os.access(manifest, os.R_OK)):
        raise UnhealthyError(
            f"{folder}: the site can no longer read its manifest.\n"
            "Check that the recordings' disk is mounted."
        )
