"""Turning queued runs into offers, and ending those that their sites leave waiting."""

import logging

from voicefed.errors import VoicefedError
from voicefed.federation.consent import Peer, Proposal
from voicefed_server.pinning import pin_inputs
from voicefed_server.store import Store
from voicefed_server.store.database import OutageError
from voicefed_server.store.offers import make_offer, unoffered_studies
from voicefed_server.store.runs import fail_run, sweep
from voicefed_server.store.sites import site_keys
from voicefed_server.store.tables import now

log = logging.getLogger(__name__)


def offer_runs(store: Store) -> None:
    """Offer each queued run whose sites have all enrolled."""
    for run_id, study in unoffered_studies(store).items():
        keys, names = site_keys(store), [site.name for site in store.sites(run_id)]
        if not keys.keys() >= set(names):
            continue
        log.info("Preparing the offer of run %d; a new encoder is downloaded first", run_id)
        try:
            resolved = pin_inputs(study, len(names), store.run_folder(run_id))
            roster = tuple(Peer(name=name, public_key=keys[name].decode()) for name in names)
            make_offer(store, run_id, Proposal(study=resolved, roster=roster))
            log.info("Run %d offered to %s", run_id, ", ".join(names))
        except OutageError:
            raise
        except Exception as error:
            fail_run(store, run_id, explain_failure(run_id, error))
        sweep(store)  # it may have been cancelled meanwhile


def expire_runs(store: Store) -> None:
    for run in store.runs("queued"):
        if run.awaited and run.deadline and run.deadline < now():
            fix = "Ask the sites, then launch again; --days gives them longer."
            fail_run(
                store, run.id, f"The deadline passed with no go-ahead from {run.reasons}.\n{fix}"
            )


def explain_failure(run_id: int, error: Exception) -> str:
    """Log why a run fails, and give the cause and the fix to store with it."""
    expected = isinstance(error, VoicefedError | OSError)
    log.error("Run %d failed: %s", run_id, error, exc_info=None if expected else error)
    if isinstance(error, OSError):
        return (
            f"The coordinator cannot use {error.filename or 'its disk'}: {error.strerror}.\n"
            "Check the permissions and the free space, then launch again."
        )
    if expected:
        return str(error)
    return "The coordinator failed unexpectedly.\nIts log has the details."
