"""Writing sites: invitations, keys and when each was last seen."""

import hashlib
import secrets
from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import Connection, bindparam, insert, select, update
from sqlalchemy.exc import IntegrityError

from voicefed_server.store import tables
from voicefed_server.store.audit import audit
from voicefed_server.store.database import StoreError
from voicefed_server.store.reading import Store
from voicefed_server.store.runs import end_runs, runs_of, sweep
from voicefed_server.store.tables import now, sites

UNENROLLED = dict.fromkeys(
    ("public_key", "enrolled_at", "invitation_digest", "version", "other_version")
)
_REVOKED = select(tables.revoked_keys.c.public_key)


def open_invitation(
    store: Store, name: str, expires_at: datetime, *, actor: str | None = None
) -> str:
    """A new secret that lets one key enrol as `name`. It cancels the site's earlier one."""
    secret = secrets.token_urlsafe(32)
    invitation = {"invitation_digest": _digest(secret), "invitation_expires_at": expires_at}
    with store.database.transaction(durable=True) as sql:
        known = update(sites).filter_by(name=name)
        if not sql.execute(known.values(revoked_at=None, **invitation)).rowcount:
            sql.execute(insert(sites).values(name=name, **invitation))
        audit(sql, actor, "invited", name)
    return secret


def enrol(store: Store, name: str, secret: str, public_key: bytes) -> bool:
    """Spend an invitation on a key. A site whose answer was lost may safely ask again."""
    spend = (
        update(sites)
        .filter_by(name=name, invitation_digest=_digest(secret))
        .where(sites.c.invitation_expires_at > now())
        .where(~_REVOKED.filter_by(public_key=public_key).exists())
        .values(public_key=public_key, enrolled_at=now(), invitation_digest=None)
    )
    try:
        with store.database.transaction(durable=True) as sql:
            before = sql.scalar(select(sites.c.public_key).filter_by(name=name))
            if sql.execute(spend).rowcount and before not in (None, public_key):
                _retire(sql, name, before, "enrolled anew")
            enrolled = select(sites.c.name).filter_by(name=name, public_key=public_key)
            return sql.scalar(enrolled) is not None
    except IntegrityError:  # the key is another site's
        return False


def revoke_site(store: Store, name: str, *, actor: str | None = None) -> None:
    """Shut out a site's key for good, cancel its invitation and end its runs."""
    # A write that changes nothing, since SQLite ignores FOR UPDATE and locks only to write.
    lock = update(sites).filter_by(name=name).values(name=name)
    with store.database.transaction(durable=True) as sql:
        site = sql.execute(lock.returning(sites.c.public_key, sites.c.revoked_at)).first()
        if site is None:
            raise StoreError(f"There is no site {name}.\n`voicefed-server sites` lists them.")
        if site.revoked_at is None:
            sql.execute(update(sites).filter_by(name=name).values(revoked_at=now(), **UNENROLLED))
            _retire(sql, name, site.public_key, "was revoked")
            audit(sql, actor, "revoked", name)
    sweep(store)


def revoked_keys(store: Store) -> set[bytes]:
    with store.database.transaction() as sql:
        return set(sql.scalars(_REVOKED))


def site_keys(store: Store) -> dict[str, bytes]:
    query = select(sites.c.name, sites.c.public_key).where(sites.c.public_key.is_not(None))
    with store.database.transaction() as sql:
        return {row.name: row.public_key for row in sql.execute(query)}


def mark_seen(store: Store, seen: Mapping[str, datetime]) -> None:
    if rows := [{"site": name, "seen_at": moment} for name, moment in seen.items()]:
        with store.database.transaction() as sql:
            sql.execute(update(sites).where(sites.c.name == bindparam("site")), rows)


def forget_enrolments(store: Store) -> None:
    with store.database.transaction() as sql:
        sql.execute(update(sites).values(UNENROLLED))


def _retire(sql: Connection, name: str, public_key: bytes | None, how: str) -> None:
    if public_key is not None:
        sql.execute(insert(tables.revoked_keys).values(public_key=public_key))
    end_runs(sql, runs_of(name), f"Site {name} {how}.\nLaunch the study again.")


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
