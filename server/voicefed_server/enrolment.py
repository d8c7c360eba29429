"""Setting up a coordinator, and letting sites join it."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from voicefed.errors import FederationError
from voicefed.federation.keys import public_pem
from voicefed.federation.service import IDENTITY_FILE, exclusive
from voicefed.federation.wire import (
    INVITATION_SUFFIX,
    Address,
    Enrolment,
    Invitation,
    check_site_names,
)
from voicefed.files import write_whole
from voicefed_server.folder import LOCK_FILE
from voicefed_server.identity import Identity, create_identity, read_identity
from voicefed_server.store import Store, create_store, open_store
from voicefed_server.store.runs import interrupt_runs
from voicefed_server.store.sites import enrol, forget_enrolments, open_invitation
from voicefed_server.store.tables import now

INVITATION_LIFE = timedelta(days=7)


def set_up(folder: Path, address: Address, database_url: str | None = None) -> None:
    """Make a coordinator. In a folder that has lost its identity, ended runs are kept."""
    if (folder / IDENTITY_FILE).exists():
        raise FederationError(
            f"{folder}: a coordinator is already set up here.\n"
            "Start it with `voicefed-server serve`, or choose another folder with --dir."
        )
    store = create_store(folder, database_url)
    folder.chmod(0o700)
    with exclusive(folder / LOCK_FILE, "coordinator"):
        # No site trusts the new authority yet.
        forget_enrolments(store)
        interrupt_runs(store)
        create_identity(folder, address)


def invite(
    folder: Path,
    names: Sequence[str],
    out: Path,
    *,
    replace: bool = False,
    actor: str | None = None,
) -> list[Path]:
    """Write one invitation file for each site."""
    identity, store = read_identity(folder), open_store(folder)
    _require_invitable(store, names, replace)
    out.mkdir(parents=True, exist_ok=True)
    files = [out / f"{name}{INVITATION_SUFFIX}" for name in names]
    for name, file in zip(names, files, strict=True):
        write_whole(file, _issue(identity, store, name, actor))
    return files


def invitation_for(
    store: Store, name: str, *, replace: bool = False, actor: str | None = None
) -> bytes:
    """The content of one site's invitation file, which is written nowhere."""
    identity = read_identity(store.database.folder)
    _require_invitable(store, [name], replace)
    return _issue(identity, store, name, actor)


def _require_invitable(store: Store, names: Sequence[str], replace: bool) -> None:
    known = {site.name: site.state for site in store.sites()}
    check_site_names([*(name for name in known if name not in names), *names])
    enrolled = [name for name in names if known.get(name) in ("online", "offline")]
    if enrolled and not replace:
        raise FederationError(
            f"{', '.join(enrolled)}: already enrolled.\n"
            "If a site has lost its key, add --replace; its old key stops working when it enrols."
        )


def _issue(identity: Identity, store: Store, name: str, actor: str | None) -> bytes:
    expires_at = (now() + INVITATION_LIFE).replace(microsecond=0)
    invitation = Invitation(
        site=name,
        address=str(identity.address),
        authority=identity.authority,
        secret=open_invitation(store, name, expires_at, actor=actor),
        expires_at=expires_at,
    )
    return invitation.model_dump_json(indent=2).encode()


def accept_enrolment(store: Store, body: bytes) -> tuple[str, bytes] | None:
    """The site's name and public key, if `body` spends an open invitation."""
    try:
        enrolment = Enrolment.model_validate_json(body)
        key = serialization.load_pem_public_key(enrolment.public_key.encode())
    except (ValueError, UnsupportedAlgorithm):
        return None
    if not (isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1)):
        return None
    pem = public_pem(key)
    return (enrolment.site, pem) if enrol(store, enrolment.site, enrolment.secret, pem) else None
