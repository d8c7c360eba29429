"""The site in one approved run. No answer gets past it that the study does not imply."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from voicefed.evaluation.report import SiteFigures
from voicefed.features.encoders.store import receive_encoder
from voicefed.federation.consent import Offer
from voicefed.federation.requests import Census, EachRequest, SumRequest, Survey
from voicefed.progress import Observer
from voicefed.site.site import Site
from voicefed.units import Floats
from voicefed_client import cohorts
from voicefed_client.ledger import Ledger
from voicefed_client.limits import Limits
from voicefed_client.pinning import Pin
from voicefed_client.refusals import DataChangedError, OutsideStudyError, TooFewSpeakersError
from voicefed_client.rules import read_rules


class GuardedSite:
    """`require_consent` raises unless the run may go on; `download` fetches a file by digest."""

    def __init__(
        self,
        ledger: Ledger,
        offer: Offer,
        pin: Pin,
        *,
        name: str,
        require_consent: Callable[[], None],
        download: Callable[[str], bytes],
        observer: Observer,
    ) -> None:
        self._ledger, self.offer, self._pin = ledger, offer, pin
        self._require_consent, self._download = require_consent, download
        study, position = offer.proposal.study, offer.proposal.sites.index(name)
        self._limits = Limits(study)
        self._site = Site(pin.manifest, study, observer, position=position)
        self._kinds: set[str] = set()  # answered by this process
        self._stages: set[str] = set()

    def sum(self, request: SumRequest) -> Floats:
        with self._guarding(request):
            return self._site.sum(request)

    def each(self, request: EachRequest) -> SiteFigures:
        with self._guarding(request):
            return self._site.each(request)

    @contextmanager
    def _guarding(self, request: SumRequest | EachRequest) -> Iterator[None]:
        self._require_consent()
        self._spend(request)
        self._site.disclosure = read_rules(self._ledger.folder).disclosure
        thorough = request.kind not in self._kinds
        try:
            self._check_speakers(request)
            yield
        except Exception:
            self._require_unchanged(thorough=True)  # the likelier cause of whatever failed
            raise
        self._require_unchanged(thorough=thorough)
        self._kinds.add(request.kind)

    def _require_unchanged(self, *, thorough: bool) -> None:
        """An answer can take hours, and the site may have decided otherwise meanwhile."""
        self._require_consent()
        self._pin.require_unchanged(thorough=thorough)

    def _spend(self, request: SumRequest | EachRequest) -> None:
        """Count the request against the run's budget, unless it is a repeat."""
        ledger, token = self._ledger, self.offer.token
        allowed, choices = self._limits.check(request)
        slot = f"{request.kind} {allowed.place}".strip()
        digest = hashlib.sha256(request.model_dump_json().encode())
        digest.update(request.values.astype("<f4", order="C", copy=False).data)
        with ledger.unsynced_transaction():  # no answer leaves before its audit entry's commit
            for name, value in choices.items():
                ledger.sql("INSERT OR IGNORE INTO choices VALUES (?, ?, ?)", token, name, value)
                settled = "SELECT value FROM choices WHERE token = ? AND name = ?"
                if ledger.value(settled, token, name) != value:
                    raise OutsideStudyError(f"it changes the run's {name}")
            ledger.sql(
                "INSERT OR IGNORE INTO requests VALUES (?, ?, ?)", token, slot, digest.hexdigest()
            )
            spent = "SELECT count(*) FROM requests WHERE token = ? AND slot = ?"
            if ledger.value(spent, token, slot) > allowed.budget:
                raise OutsideStudyError(f'it is one round of "{slot}" more than the study has')

    def _check_speakers(self, request: SumRequest | EachRequest) -> None:
        """The survey, the census and the cohort can each narrow who is included."""
        stage = request.kind if isinstance(request, Survey | Census) else "cohort"
        if stage in self._stages:
            return
        ledger, token, proposal = self._ledger, self.offer.token, self.offer.proposal
        if proposal.study.encoder_digest and not isinstance(request, Survey):
            receive_encoder(proposal.study.encoder_digest, self._download)
        contents = {entry.recording: entry.content for entry in self._site.included(request)}
        for recording, content in contents.items():
            if self._pin.contents[recording] != content:
                raise DataChangedError(f"{recording.path}: the recording changed")
        speakers = cohorts.speakers_of(contents)
        if cause := cohorts.isolation(len(speakers), self._pin.speakers_at_site, proposal):
            raise TooFewSpeakersError(
                f"Refused to answer: {cause}.\nUse a study that includes more of them, or more "
                "speakers at this site."
            )
        data = ledger.value("SELECT data FROM runs WHERE token = ?", token)
        close = cohorts.close_runs(ledger, token, stage, speakers)
        cohorts.add_cautions(ledger, proposal.hash, data, close)
        self._require_consent()
        cohorts.remember(ledger, token, stage, speakers)
        self._stages.add(stage)
