"""Is this site ready to take part? Each finding that says no also gives the fix."""

import socket
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Literal, NamedTuple

import httpx

from voicefed.errors import FederationError, VoicefedError
from voicefed.federation.consent import NOTICES_PATH, SiteStatus
from voicefed.federation.wire import VERSION, Address, Membership
from voicefed.manifest.problems import LISTED
from voicefed.progress import Observer, unobserved
from voicefed_client.enrolment import own_peer, read_key, read_membership
from voicefed_client.fleet import Fleet
from voicefed_client.forgetting import purge
from voicefed_client.holdings import Source
from voicefed_client.ledger import Ledger
from voicefed_client.notices import MAX_NOTICES, read_notices, summarise_calls
from voicefed_client.rules import read_rules
from voicefed_client.trust import RevokedError, proxy_for, refusal

CONNECTION = ("name resolution", "TLS", "key", "clock", "versions")


class Finding(NamedTuple):
    subject: str
    state: Literal["ok", "FAILED", "skipped"]
    text: str


def check_site(
    folder: Path, source: Source | None = None, observer: Observer = unobserved
) -> Iterator[Finding]:
    """Without `source`, the manifest is the one that the site last used."""
    with Ledger(folder) as ledger:
        if source := source or Source.last(ledger):
            yield _attempt("data", lambda: _data(ledger, source, observer))
        else:
            yield Finding("data", "skipped", "Name the manifest: voicefed-client check MANIFEST")
        yield _attempt("rules", lambda: _rules(folder))
        fleet = Fleet(read_membership(folder), read_key(folder))
        with fleet.client:
            findings = {each.subject: each for each in _connection(fleet, folder)}
        summarise_calls(fleet, ledger)
    for subject in CONNECTION:
        yield findings.get(subject) or Finding(subject, "skipped", "Mend what failed first.")


def _attempt(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, "ok", check())
    except VoicefedError as error:
        return Finding(subject, "FAILED", str(error))


def _data(ledger: Ledger, source: Source, observer: Observer) -> str:
    from voicefed.check.checking import check_manifest

    result = check_manifest(source.manifest, mapping=source.mapping, observer=observer)
    purge(ledger)
    errors = [each.placed(source.manifest) for each in result.problems if each.severity == "error"]
    if len(errors) > LISTED:
        errors[LISTED:] = [f"... and {len(errors) - LISTED:,} more; `voicefed check` lists all."]
    if errors:
        raise FederationError("\n".join(errors))
    if Source.last(ledger) is None:
        source.remember(ledger)
    count = len(result.problems)
    warnings = f" `voicefed check` lists {count:,} warning{'s' * (count > 1)}." * bool(count)
    return f"{result.recordings:,} recordings of {result.speakers:,} speakers.{warnings}"


def _rules(folder: Path) -> str:
    if standing := read_rules(folder).approve:
        return f"Standing rules approve studies until {standing.until}."
    return "A person approves each study."


def _resolve(membership: Membership) -> str:
    proxy = proxy_for(membership)
    host, port = proxy or Address.parse(membership.address)
    try:
        address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][4][0]
    except OSError as error:
        fix = "Correct HTTPS_PROXY" if proxy else "If the hospital has a proxy, set HTTPS_PROXY"
        raise FederationError(
            f"Cannot find {host}: {error.strerror}.\n{fix}; or ask for the name to be added to "
            "this network's DNS."
        ) from error
    return f"The proxy {host} is {address}, and finds the coordinator." if proxy else f"{address}"


def _connection(fleet: Fleet, folder: Path) -> Iterator[Finding]:
    membership = fleet.membership
    yield (name := _attempt("name resolution", lambda: _resolve(membership)))
    if name.state != "ok":
        return
    secure = Finding(
        "TLS", "ok", f"{membership.address} has the inviting coordinator's certificate."
    )
    known = Finding("key", "ok", f"{membership.site}, fingerprint {own_peer(folder).fingerprint}")
    body = SiteStatus(version=VERSION, consents={}).model_dump_json().encode()
    try:
        content, headers = fleet.call(NOTICES_PATH, body, limit=MAX_NOTICES)
    except httpx.HTTPError as error:
        cause = refusal(membership, error)
        status = isinstance(error, httpx.HTTPStatusError) and error.response.status_code
        if isinstance(cause, RevokedError):
            yield from (secure, Finding("key", "FAILED", str(cause)))
        elif status == httpx.codes.UNAUTHORIZED:
            yield from (secure, known, Finding("clock", "FAILED", str(cause)))
        else:
            yield Finding("TLS", "FAILED", str(cause))
        return
    yield from (secure, known, Finding("clock", "ok", _clock(headers.get("date"))))
    yield _attempt("versions", lambda: f"voicefed {read_notices(content).version} on both.")


def _clock(theirs: str | None) -> str:
    if theirs is None:
        return "Close enough to the coordinator's."
    apart = abs((datetime.now(UTC) - parsedate_to_datetime(theirs)).total_seconds())
    return f"Within {apart + 1:.0f} s of the coordinator's."
