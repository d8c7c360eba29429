"""Joining a coordinator. The site's private key is made here and stays here."""

import ssl
from pathlib import Path

import httpx
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from voicefed.errors import FederationError
from voicefed.federation.consent import Peer
from voicefed.federation.keys import private_pem, public_pem
from voicefed.federation.service import exclusive
from voicefed.federation.wire import ENROLMENT_PATH, Enrolment, Invitation, Membership
from voicefed.files import read_small, write_whole
from voicefed.formats import refuse_newer_json
from voicefed_client import audit
from voicefed_client.folder import KEY_FILE, LOCK_FILE, MEMBERSHIP_FILE, NEXT_KEY_FILE, not_enrolled
from voicefed_client.ledger import Ledger
from voicefed_client.trust import TIMEOUT_SECONDS, tls_context, unreachable


def enroll(folder: Path, invitation_file: Path, *, replace: bool = False) -> Membership:
    """With `replace`, an enrolled site takes a new key, and keeps its ledger and audit log.

    In a new folder it would no longer know which speakers to leave out, or its earlier cohorts.
    """
    invitation = _read_invitation(invitation_file)
    enrolled = (folder / MEMBERSHIP_FILE).exists()
    if enrolled and not replace:
        raise FederationError(
            f"{folder}: a site is already enrolled here.\nStart it with `voicefed-client run`. "
            "To enrol it anew with a new key, add --replace."
        )
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    with exclusive(folder / LOCK_FILE, "site process"):
        # The key is kept first: if the answer is lost, the coordinator accepts the same key again.
        key_file = folder / (NEXT_KEY_FILE if enrolled else KEY_FILE)
        if not key_file.exists():
            write_whole(key_file, private_pem(ec.generate_private_key(ec.SECP256R1())))
        if not (folder / KEY_FILE).exists():  # it was lost, and the ledger opens only beside one
            write_whole(folder / KEY_FILE, key_file.read_bytes())
        own = _peer(invitation.site, _load_key(key_file))
        with Ledger(folder) as ledger:
            detail = f"enrolment as {own.name} with the key {own.fingerprint}"
            audit.append(ledger, "sent", f"{detail}, to {invitation.address}")
        _present(invitation, own, invitation_file)
        membership = Membership(**invitation.model_dump(include=set(Membership.model_fields)))
        write_whole(folder / MEMBERSHIP_FILE, membership.model_dump_json(indent=2).encode())
        key_file.replace(folder / KEY_FILE)
    return membership


def read_membership(folder: Path) -> Membership:
    path = folder / MEMBERSHIP_FILE
    try:
        refuse_newer_json(content := path.read_bytes(), path, FederationError)
        return Membership.model_validate_json(content)
    except FileNotFoundError as error:
        raise not_enrolled(folder) from error
    except ValueError as error:
        raise _damaged(path) from error


def read_key(folder: Path) -> ec.EllipticCurvePrivateKey:
    return _load_key(folder / KEY_FILE)


def own_peer(folder: Path) -> Peer:
    """This site as a roster must list it."""
    return _peer(read_membership(folder).site, read_key(folder))


def _load_key(path: Path) -> ec.EllipticCurvePrivateKey:
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), None)
    except ValueError as error:
        raise _damaged(path) from error
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise _damaged(path)
    return key


def _damaged(path: Path) -> FederationError:
    return FederationError(
        f"{path}: the file is damaged.\n"
        "Restore it from a backup, or give a new invitation to `enroll --replace`."
    )


def _read_invitation(path: Path) -> Invitation:
    try:
        refuse_newer_json(text := read_small(path), path)
        invitation = Invitation.model_validate_json(text)
        tls_context(invitation)
    except (ValueError, TypeError, ssl.SSLError, FederationError):  # could quote the secret
        raise FederationError(
            f"{path}: this is not an invitation, or it was changed on the way.\n"
            "Use the file exactly as `voicefed-server invite` wrote it."
        ) from None
    return invitation


def _peer(name: str, key: ec.EllipticCurvePrivateKey) -> Peer:
    return Peer(name=name, public_key=public_pem(key.public_key()).decode())


def _present(invitation: Invitation, own: Peer, place: Path) -> None:
    enrolment = Enrolment(site=own.name, secret=invitation.secret, public_key=own.public_key)
    try:
        response = httpx.post(
            f"https://{invitation.address}{ENROLMENT_PATH}",
            json=enrolment.model_dump(),
            verify=tls_context(invitation),
            timeout=TIMEOUT_SECONDS,
        )
        if response.status_code == httpx.codes.FORBIDDEN:
            raise FederationError(
                f"{place}: the coordinator refused this invitation. It has been used or replaced, "
                f"or its last day ({invitation.expires_at:%Y-%m-%d}) has passed.\n"
                "Ask the coordinator for a new one."
            )
        response.raise_for_status()
    except httpx.HTTPError as error:
        raise unreachable(invitation, error) from error
