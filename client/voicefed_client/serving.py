"""The site's long-running process."""

import logging
from functools import partial
from pathlib import Path

from voicefed.federation import service
from voicefed.operations.health import Pulse
from voicefed_client import audit
from voicefed_client.downloads import download_encoder
from voicefed_client.enrolment import own_peer, read_key, read_membership
from voicefed_client.fleet import Fleet
from voicefed_client.folder import LOCK_FILE
from voicefed_client.forgetting import Purger
from voicefed_client.holdings import Source
from voicefed_client.ledger import Ledger
from voicefed_client.notices import Correspondent
from voicefed_client.policy import SitePolicy
from voicefed_client.rules import read_rules

log = logging.getLogger(__name__)


def serve(folder: Path, source: Source) -> None:
    """Answer approved runs until interrupted or revoked."""
    membership, key, ledger = read_membership(folder), read_key(folder), Ledger(folder)
    with service.exclusive(folder / LOCK_FILE, "site process"):
        Pulse(folder).stop()  # a killed site's
        source.read()  # a fault shows now, not in the first run
        read_rules(folder)
        service.reuse_freed_memory()
        source.remember(ledger)
        audit.append(ledger, "started", f"connecting to {membership.address}")
        fleet = Fleet(membership, key)
        download = partial(download_encoder, fleet)
        policy = SitePolicy(ledger, own_peer(folder), source, download, service.progress_reporter())
        fleet.before_refusal = lambda code: policy.record(None, "refusal", code.encode())
        with (
            service.repeating(1, Purger(ledger).follow, log),
            fleet.connected(patient=True),
            Correspondent(fleet, ledger, policy).running(),
        ):
            log.info("Keep this running. Each study that is offered appears here, for approval")
            # Torch loads once the site shows as online, and while its run awaits approval.
            import voicefed_client.member  # noqa: F401
            from voicefed_client.client_app import client_app

            fleet.serve(client_app(policy, membership.site, key, folder))
