"""A site's part in secure aggregation."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import BaseModel

from voicefed.errors import FederationError
from voicefed.federation import sharing, wire
from voicefed.federation.consent import Offer, Peer
from voicefed.federation.fixed_point import FixedPoint
from voicefed.federation.masking import ExchangeKey, Mask, Unmask, apply_masks, quorum_of
from voicefed.federation.requests import SumRequest, Train
from voicefed.files import write_whole
from voicefed.formats import refuse_newer_json
from voicefed.units import Floats
from voicefed_client.refusals import OutsideStudyError

PLEDGES_FOLDER = "pledges"


class NoKeysError(FederationError):
    code = wire.NO_KEYS


class UploadLostError(FederationError):
    code = wire.UPLOAD_LOST


class PeerKeyError(FederationError):
    code = wire.BAD_PEER_KEY


class PledgedError(Exception):
    """The site has helped to unmask this round over other sites, so it may be summed only so."""

    def __init__(self, sites: list[str]) -> None:
        self.sites = sites


class Pledges(BaseModel, extra="forbid"):
    """For each round of a run under a quorum, the sites over which this one helped to unmask it.

    It outlives the process: two totals of one round would differ by a dropped site's vector.
    """

    format: Literal[1] = 1
    rounds: dict[str, list[str]] = {}


@dataclass(frozen=True)
class Upload:
    """What a site keeps of its latest upload under a quorum, until it is told to unmask."""

    round: str
    sequence: int
    secrets: dict[str, bytes]  # shared with each site of the sum, in order of name


class Masker:
    """The exchange key is only in memory and takes each sequence number once: no mask recurs."""

    def __init__(self, name: str, identity: ec.EllipticCurvePrivateKey, folder: Path) -> None:
        self._name, self._identity, self._pledges = name, identity, folder / PLEDGES_FOLDER
        self._private = X25519PrivateKey.generate()
        self._key: ExchangeKey | None = None
        self._offer: Offer | None = None
        self._shared: dict[str, tuple[ExchangeKey, bytes]] = {}  # by site: its key, and the secret
        self._sequence = 0
        self._upload: Upload | None = None

    def new_key(self, offer: Offer) -> ExchangeKey:
        self._private = X25519PrivateKey.generate()
        public = self._private.public_key().public_bytes_raw()
        self._key = ExchangeKey.signed(public, offer, self._name, self._identity)
        self._offer, self._shared, self._sequence, self._upload = offer, {}, 0, None
        return self._key

    def mask(
        self, offer: Offer, step: Mask, request: SumRequest, answer: Callable[[SumRequest], Floats]
    ) -> bytes:
        """The masked words; under a quorum, then a sealed share of its own mask for each site."""
        roster, sites = offer.proposal.sites, sorted(step.keys)
        quorum = quorum_of(request, offer.proposal)
        if not {self._name} <= set(sites) <= set(roster) or len(sites) < (quorum or len(roster)):
            raise OutsideStudyError("it sums over fewer or other sites than were approved")
        if offer != self._offer or step.keys[self._name] != self._key:
            raise NoKeysError("The round began before this site last started.")
        if step.sequence <= self._sequence:
            raise UploadLostError("This site's last answer did not reach the coordinator.")
        self._sequence, self._upload = step.sequence, None
        secrets = self._agree(offer, step)
        seeds = {site: _derive(secret, "mask") for site, secret in secrets.items()}
        add, sealed = [seeds[site] for site in sites if site > self._name], []
        if quorum and isinstance(request, Train):
            name = f"{request.network} {request.round}"
            if (pledged := self._read_pledges(offer).rounds.get(name, sites)) != sites:
                raise PledgedError(pledged)
            add.append(own := sharing.new_seed())
            for site, share in zip(sites, sharing.split(own, len(sites), quorum), strict=True):
                sealed.append(_seal(secrets[site], self._name).encrypt(bytes(12), share, None))
            self._upload = Upload(name, step.sequence, secrets)
        words = FixedPoint(request, len(roster)).encode(answer(request))
        apply_masks(words, add=add, subtract=[seeds[site] for site in sites if site < self._name])
        return b"".join([words.data, *sealed])

    def unmask(self, offer: Offer, step: Unmask) -> bytes:
        """This site's share of each site's own mask, for the latest upload only."""
        upload = self._upload
        if offer != self._offer or upload is None or upload.sequence != step.sequence:
            raise NoKeysError("This site no longer holds the upload that it was asked to unmask.")
        try:
            shares = [
                _seal(secret, site).decrypt(bytes(12), sealed, None)
                for (site, secret), sealed in zip(upload.secrets.items(), step.sealed, strict=True)
            ]
        except (InvalidTag, ValueError) as error:
            raise PeerKeyError(
                "Refused to unmask a sum without every site's own share.\nTell the coordinator."
            ) from error
        pledges = self._read_pledges(offer)
        pledges.rounds[upload.round] = list(upload.secrets)
        self._pledges.mkdir(mode=0o700, exist_ok=True)
        write_whole(self._pledges_of(offer), pledges.model_dump_json().encode())
        return b"".join(shares)

    def _agree(self, offer: Offer, step: Mask) -> dict[str, bytes]:
        """A secret with each site of the sum, which serves for this sequence number alone."""
        keys = {site: step.keys[site].public.hex() for site in sorted(step.keys)}
        context = [offer.token, offer.proposal.hash, str(step.sequence), *keys.values()]
        purpose = hashlib.sha256(" ".join(context).encode()).hexdigest()
        return {
            peer.name: _derive(self._exchange(offer, peer, step.keys[peer.name]), purpose)
            for peer in offer.proposal.roster
            if peer.name in keys
        }

    def _exchange(self, offer: Offer, peer: Peer, key: ExchangeKey) -> bytes:
        known, shared = self._shared.get(peer.name, (None, b""))
        if key != known:
            if not key.is_of(peer, offer):
                raise PeerKeyError(
                    f"The exchange key given for {peer.name!r} was not signed by that site for "
                    "this run, so nothing was sent.\nTell the coordinator and that site."
                )
            shared = self._private.exchange(X25519PublicKey.from_public_bytes(key.public))
            self._shared[peer.name] = key, shared
        return shared

    def _pledges_of(self, offer: Offer) -> Path:
        return self._pledges / f"{offer.token}.json"

    def _read_pledges(self, offer: Offer) -> Pledges:
        path = self._pledges_of(offer)
        try:
            refuse_newer_json(content := path.read_bytes(), path)
            return Pledges.model_validate_json(content)
        except FileNotFoundError:
            return Pledges()


def _derive(secret: bytes, purpose: str) -> bytes:
    return HKDF(hashes.SHA256(), 32, None, f"voicefed {purpose}".encode()).derive(secret)


def _seal(secret: bytes, sender: str) -> AESGCM:
    """A key that seals one share only, so its nonce can be constant."""
    return AESGCM(_derive(secret, f"share from {sender}"))
