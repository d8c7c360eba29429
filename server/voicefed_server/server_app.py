"""The coordinator's Flower ServerApp: `sum`, which sees only totals, and `each`."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from datetime import timedelta
from typing import TypeVar

import numpy as np
from flwr.app import ConfigRecord, Context, Message
from flwr.serverapp import Grid, ServerApp
from pydantic import TypeAdapter, ValidationError

from voicefed.evaluation.report import SiteFigures
from voicefed.federation import masking, sharing, wire
from voicefed.federation.consent import Offer
from voicefed.federation.fixed_point import FixedPoint
from voicefed.federation.interface import Federation
from voicefed.federation.masking import ExchangeKey
from voicefed.federation.requests import EachRequest, SumRequest, encode_request
from voicefed.units import Floats
from voicefed_server.asking import Asker, DroppedError
from voicefed_server.failures import site_failure
from voicefed_server.link import Link, LinkGrid, record_of
from voicefed_server.store.record import RunRecord

T = TypeVar("T")

FIGURES_BYTES = 2_000_000  # the most that a site's own figures may take
MOST_REPEATS = 10  # of one round, for one site's sake

log = logging.getLogger(__name__)

_FIGURES, _KEY, _NAMES = TypeAdapter(SiteFigures), TypeAdapter(ExchangeKey), TypeAdapter(list[str])


def federate(
    link: Link,
    record: RunRecord,
    offer: Offer,
    job: Callable[[Federation], T],
    *,
    patience: timedelta,
) -> T:
    """Run `job` over the offer's sites. It fails if one it needs is offline past `patience`."""
    app, outcomes = ServerApp(), []

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        assert isinstance(grid, LinkGrid)
        outcomes.append(job(FlowerFederation(Asker(link, grid, record, patience), offer)))

    with link.run() as (grid, context):
        app(grid, context)
    return outcomes[0]


class RepeatError(Exception):
    """A site cannot go on with this attempt at a round, but could with another."""

    def __init__(self, site: str, code: str, pledged: Sequence[str] = ()) -> None:
        self.site, self.code, self.pledged = site, code, pledged


class FlowerFederation:
    """A `Federation` whose sites are Flower nodes. `docs/security.md` describes the protocol."""

    def __init__(self, asker: Asker, offer: Offer) -> None:
        self._asker, self._offer, self._offered = asker, offer, offer.model_dump_json()
        self._keys: dict[str, ExchangeKey] = {}
        self._sequence = 0
        self.sites: Sequence[str] = offer.proposal.sites
        self.absent: Sequence[str] = ()

    def sum(self, request: SumRequest) -> Floats:
        quorum = masking.quorum_of(request, self._offer.proposal)
        candidates, repeats = self.sites, Counter[str]()
        least = quorum or len(self.sites)

        def has_quorum() -> bool:
            return len(self._asker.present(candidates)) >= least

        while True:
            sites = self._asker.gather(candidates, least)
            try:
                total = self._attempt(request, sites, has_quorum)
            except DroppedError:
                log.info("A site went offline, so the round is repeated without it")
            except RepeatError as repeat:
                repeats[repeat.site] += 1
                if repeats[repeat.site] > MOST_REPEATS:
                    raise site_failure(repeat.site, repeat.code) from None
                log.info("The round is repeated for site %s: %s", repeat.site, repeat.code)
                if repeat.pledged:
                    candidates, least = repeat.pledged, len(repeat.pledged)
            else:
                self._asker.done()
                self.absent = [site for site in self.sites if site not in sites]
                return total

    def each(self, request: EachRequest) -> dict[str, SiteFigures]:
        instructions = dict.fromkeys(self.sites, self._instruction(masking.Plain(), request))
        with closing(self._asker.ask(instructions, FIGURES_BYTES)) as replies:
            figures = {site: _parse(site, _FIGURES, _field(site, reply)) for site, reply in replies}
        return {site: figures[site] for site in self.sites}

    def _attempt(
        self, request: SumRequest, sites: Sequence[str], has_quorum: Callable[[], bool]
    ) -> Floats:
        self._exchange_keys(sites, has_quorum)
        self._sequence += 1
        keys = {site: self._keys[site] for site in sites}
        instruction = self._instruction(masking.Mask(sequence=self._sequence, keys=keys), request)
        quorum = masking.quorum_of(request, self._offer.proposal)
        fixed = FixedPoint(request, len(self.sites))
        size = fixed.bytes + (len(sites) * masking.SEALED_SIZE if quorum else 0)
        total, sealed = np.zeros(fixed.words, fixed.dtype), {}
        instructions = dict.fromkeys(sites, instruction)
        with closing(self._asker.ask(instructions, size, has_quorum)) as replies:
            for site, reply in replies:
                self._require_keys(site, reply)
                if quorum and wire.PLEDGED in _record(site, reply):
                    raise RepeatError(site, wire.BAD_REPLY, self._pledged(site, reply, quorum))
                payload = _field(site, reply, size=size)
                total += np.frombuffer(payload, fixed.dtype, fixed.words)
                sealed[site] = sharing.pieces(payload[fixed.bytes :], masking.SEALED_SIZE)
        if quorum:
            masking.apply_masks(total, subtract=self._own_masks(sites, sealed, quorum))
        return fixed.decode(total)

    def _exchange_keys(self, sites: Sequence[str], has_quorum: Callable[[], bool]) -> None:
        """Get the keys that are lacking: all in a run's first round, and later hardly any."""
        if lacking := [site for site in sites if site not in self._keys]:
            peers = {peer.name: peer for peer in self._offer.proposal.roster}
            instructions = dict.fromkeys(lacking, self._instruction(masking.NewKey()))
            asked = self._asker.ask(instructions, masking.KEY_BYTES, has_quorum)
            with closing(asked) as replies:
                for site, reply in replies:
                    key = _parse(site, _KEY, _field(site, reply))
                    if not key.is_of(peers[site], self._offer):
                        raise site_failure(site, wire.BAD_REPLY)
                    self._keys[site] = key

    def _own_masks(
        self, sites: Sequence[str], sealed: dict[str, list[bytes]], quorum: int
    ) -> list[bytes]:
        """The seeds of the sites' own masks, which any quorum of them can open."""
        instructions = {}
        for holder, site in enumerate(sites):
            theirs = [sealed[sender][holder] for sender in sites]
            step = masking.Unmask(sequence=self._sequence, sealed=theirs)
            instructions[site] = self._instruction(step)
        size, shares, lost = len(sites) * sharing.SIZE, dict[int, list[bytes]](), None
        # Short of shares, wait for an offline site: those that have answered are pledged to it.
        asked = self._asker.ask(instructions, size, lambda: len(shares) >= quorum)
        with suppress(DroppedError), closing(asked) as replies:
            for site, reply in replies:
                try:
                    self._require_keys(site, reply)
                except RepeatError as repeat:
                    lost = repeat
                else:
                    opened = _field(site, reply, size=size)
                    shares[sites.index(site)] = sharing.pieces(opened, sharing.SIZE)
        if lost and len(shares) < quorum:
            raise lost
        return sharing.join(shares)

    def _require_keys(self, site: str, reply: Message) -> None:
        if reply.has_error() and (code := reply.error.reason) in wire.REPEATABLE:
            del self._keys[site]
            raise RepeatError(site, code)

    def _pledged(self, site: str, reply: Message, quorum: int) -> list[str]:
        named = _parse(site, _NAMES, _field(site, reply, wire.PLEDGED))
        sites = [each for each in self.sites if each in named]
        if len(sites) < quorum:
            raise site_failure(site, wire.BAD_REPLY)
        return sites

    def _instruction(
        self, step: masking.Step, request: SumRequest | EachRequest | None = None
    ) -> wire.Instruction:
        asked = ("", b"") if request is None else encode_request(request)
        return wire.Instruction(wire.VERSION, self._offered, step.model_dump_json(), *asked)


def _record(site: str, reply: Message) -> ConfigRecord:
    if reply.has_error():
        raise site_failure(site, reply.error.reason or wire.UNEXPECTED)
    return record_of(reply)


def _field(site: str, reply: Message, name: str = wire.PAYLOAD, size: int | None = None) -> bytes:
    payload = _record(site, reply).get(name)
    if not isinstance(payload, bytes) or size not in (None, len(payload)):
        raise site_failure(site, wire.BAD_REPLY)
    return payload


def _parse(site: str, form: TypeAdapter[T], payload: bytes) -> T:
    with suppress(ValidationError):  # which would quote the site's text
        return form.validate_json(payload)
    raise site_failure(site, wire.BAD_REPLY)
