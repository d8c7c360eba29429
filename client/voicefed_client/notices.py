"""Beside the rounds: telling the coordinator of decisions, and fetching offers and files."""

import logging
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx
from pydantic import BaseModel, ValidationError

from voicefed.errors import FederationError
from voicefed.federation.consent import NOTICES_PATH, Delivery, Notices, SiteStatus
from voicefed.federation.service import repeating
from voicefed.federation.wire import VERSION
from voicefed.operations.health import Pulse
from voicefed.results import write_results
from voicefed_client import audit
from voicefed_client.approvals import SHORT, Verdict
from voicefed_client.downloads import download
from voicefed_client.fleet import RETRY_SECONDS, Fleet
from voicefed_client.folder import RESULTS_FOLDER
from voicefed_client.ledger import Ledger
from voicefed_client.policy import SitePolicy
from voicefed_client.refusals import VersionError

MAX_NOTICES = 2**24  # bytes
LOOK_SECONDS = 0.2  # between looks at the ledger for a new decision
EAGER_SECONDS, IDLE_SECONDS = 1, 3  # between calls
SUMMARY_SECONDS = 3600

log = logging.getLogger(__name__)


class _Versioned(BaseModel):
    """What any version's notices have."""

    version: str


class Correspondent:
    def __init__(self, fleet: Fleet, ledger: Ledger, policy: SitePolicy) -> None:
        self._fleet, self._ledger, self._policy = fleet, ledger, policy
        self._told: dict[str, Verdict] = {}
        self._due, self._seen_offer, self._informed = 0.0, False, False
        self._summarised, self._pulse = time.monotonic(), Pulse(ledger.folder)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            with repeating(LOOK_SECONDS, self._try_step, log):
                yield
        finally:
            with suppress(OSError):
                self._summarise()

    def _try_step(self) -> None:
        try:
            self._step()
        except Exception as error:
            self._pulse.stop()
            if not isinstance(error, httpx.HTTPError):
                raise
            # The rounds' connection meets this fault too, and says why.
            self._seen_offer = False
            time.sleep(RETRY_SECONDS)

    def _step(self) -> None:
        if time.monotonic() > self._summarised + SUMMARY_SECONDS:
            self._summarise()
        if time.monotonic() < self._due and self._current() == self._told:
            return
        # Twice, if the first answer brings a run that can be decided at once.
        notices = self._exchange()
        if self._current() != self._told:
            notices = self._exchange()
        self._seen_offer = self._seen_offer or bool(notices.offers)
        eager = not self._seen_offer or any(v.consent == "pending" for v in self._told.values())
        self._due = time.monotonic() + (EAGER_SECONDS if eager else IDLE_SECONDS)
        for delivery in notices.deliveries:
            self._receive(delivery)
        self._pulse.beat()

    def _exchange(self) -> Notices:
        current = self._current()
        consents = {token: verdict.consent for token, verdict in current.items()}
        body = SiteStatus(version=VERSION, consents=consents).model_dump_json().encode()
        for token, verdict in current.items():
            if self._told.get(token) != verdict:
                self._announce(token, verdict, body)
        self._told = current
        content, _ = self._fleet.call(NOTICES_PATH, body, limit=MAX_NOTICES)
        notices = read_notices(content)
        self._policy.consider(notices.offers)
        self._informed = True
        return notices

    def _current(self) -> dict[str, Verdict]:
        """Offers kept from before a restart are judged on today's data before they are answered."""
        return self._policy.verdicts() if self._informed else {}

    def _announce(self, token: str, verdict: Verdict, body: bytes) -> None:
        ((run, study),) = self._ledger.sql("SELECT number, hash FROM offers WHERE token = ?", token)
        detail = f"decision: {verdict.consent}"
        audit.append(self._ledger, "sent", detail, run=run, study=study, payload=body)
        hint = f" Read and decide: voicefed-client approve {study[:SHORT]}"
        news = f"Run {run} of study {study[:SHORT]}: {verdict.consent} ({verdict.reason})."
        log.info("%s%s", news, hint if verdict.consent == "pending" else "")

    def _receive(self, delivery: Delivery) -> None:
        ledger, token = self._ledger, delivery.token
        run = ledger.row("SELECT * FROM runs WHERE token = ? AND results IS NULL", token)
        if run is None:
            return
        name = f"run-{run['number']}"
        if ledger.row("SELECT 1 FROM runs WHERE results = ?", name):  # a number used again
            name += f"-{token}"
        out = ledger.folder / RESULTS_FOLDER / name
        write_results({file: download(self._fleet, d) for file, d in delivery.files.items()}, out)
        with ledger.transaction():
            ledger.sql("UPDATE runs SET results = ? WHERE token = ?", name, token)
            detail = ", ".join(f"{file} {digest}" for file, digest in delivery.files.items())
            audit.append(ledger, "received", detail, run=run["number"], study=run["hash"])
        log.info("Run %d has finished. Its model and report are in %s", run["number"], out)
        log.info("To screen a recording: voicefed predict %s FILE", shlex.quote(str(out)))

    def _summarise(self) -> None:
        self._summarised = time.monotonic()
        summarise_calls(self._fleet, self._ledger)


def summarise_calls(fleet: Fleet, ledger: Ledger) -> None:
    """Log how many calls were made, since idle ones have no entry of their own."""
    if calls := +fleet.calls.copy():
        audit.append(ledger, "calls", ", ".join(f"{n} {name}" for name, n in calls.items()))
        fleet.calls.subtract(calls)


def read_notices(content: bytes) -> Notices:
    try:
        theirs = _Versioned.model_validate_json(content).version
        if theirs != VERSION:
            raise VersionError(theirs)
        return Notices.model_validate_json(content)
    except ValidationError as error:
        raise FederationError(
            "The coordinator's list of runs is not in voicefed's form.\nTell the coordinator."
        ) from error
