"""A site's decisions on the studies that it is offered. The commands call these functions."""

import sqlite3
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from voicefed.errors import FederationError
from voicefed.federation.consent import Consent, Proposal
from voicefed.terminal import user_name
from voicefed_client import audit
from voicefed_client.folder import DEFAULT_DAYS, DEFAULT_RUNS, MAX_DAYS, MAX_RUNS
from voicefed_client.ledger import Ledger
from voicefed_client.rules import Rules, read_rules

SHORT = 12  # digits of a hash that are shown
SHORTEST = 8  # that must be typed

_read_proposal = lru_cache(8)(Proposal.model_validate_json)  # a run's is read in every round


class Verdict(NamedTuple):
    consent: Consent
    reason: str
    rule: str | None = None  # the hash of the standing rules that approve it


class Caution(NamedTuple):
    """The cohort `data` differs from that of an earlier run by only a few speakers."""

    data: str
    earlier: str  # that run's token
    run: int
    speakers: int

    def __str__(self) -> str:
        return (
            f"The cohort differs from that of run {self.run} by only {self.speakers} "
            f"speaker{'s' * (self.speakers > 1)}, whose part the difference between the two runs' "
            "totals could reveal."
        )


@dataclass(frozen=True)
class Review:
    """A proposal as a person sees it. Approving it accepts exactly these cautions."""

    hash: str
    proposal: Proposal
    decision: str
    runs: dict[int, Verdict]  # those on offer
    speakers: int | None  # that the manifest has for it
    cautions: list[Caution]
    new_keys: list[str]  # sites that had another key when they last took part
    obstacle: str | None

    @property
    def waiting(self) -> bool:
        return any(verdict.consent == "pending" for verdict in self.runs.values())


def verdicts(ledger: Ledger, rules: Rules) -> dict[str, Verdict]:
    """For each run on offer, by token. What is left of an approval goes to the oldest."""
    found, promised = {}, Counter[str]()
    for offer in ledger.sql("SELECT * FROM offers ORDER BY number"):
        if run := ledger.row("SELECT * FROM runs WHERE token = ?", offer["token"]):
            found[offer["token"]] = verdict_on(ledger, rules, run, begun=True)
            continue
        found[offer["token"]] = verdict = verdict_on(ledger, rules, offer, promised=promised)
        promised[verdict.rule or offer["hash"]] += verdict.consent == "approved"
    return found


def verdict_on(
    ledger: Ledger,
    rules: Rules,
    run: sqlite3.Row,
    *,
    begun: bool = False,
    promised: Counter[str] | None = None,
) -> Verdict:
    """`run` is a row of `runs` if it has begun, and so is already counted; else of `offers`."""
    promised, key = promised or Counter(), run["hash"]
    (row,) = ledger.sql("SELECT * FROM proposals WHERE hash = ?", key)
    if row["consent"] in ("rejected", "withdrawn"):
        return Verdict(row["consent"], f"the site has {row['consent']} it")
    if not begun and run["obstacle"]:
        return Verdict("pending", run["obstacle"])
    cautions = "SELECT accepted FROM cautions WHERE hash = ? AND data = ?"
    accepted = [each[0] for each in ledger.sql(cautions, key, run["data"])]
    if not all(accepted):
        return Verdict("pending", "its cohort is close to an earlier run's")
    reason = "nobody here has approved it yet"
    if row["consent"] == "approved":
        if datetime.now(UTC) >= datetime.fromisoformat(row["expires"]):
            reason = "its approval has expired"
        elif begun or row["runs_left"] > promised[key]:
            return Verdict("approved", "by a person")
        else:
            reason = "the approved runs are used up"
    if (standing := rules.approve) is None or accepted:
        return Verdict("pending", reason)
    used = ledger.value("SELECT count(*) FROM runs WHERE rule = ?", standing.hash)
    objection = standing.objection(_read_proposal(row["json"]))
    if not begun and used + promised[standing.hash] >= standing.runs:
        objection = objection or "their runs are used up"
    if objection:
        return Verdict("pending", f"{reason}, and the standing rules do not cover it: {objection}")
    return Verdict("approved", "by the standing rules", standing.hash)


def reviews(ledger: Ledger, *, everything: bool = False, prefix: str = "") -> list[Review]:
    """The proposals on offer or still approved; with `everything`, all that the site has kept."""
    rows = ledger.sql(
        "SELECT * FROM proposals WHERE substr(hash, 1, ?) = ? AND (? OR hash IN (SELECT hash FROM "
        "offers) OR consent = 'approved' AND runs_left AND expires > ?) ORDER BY rowid",
        *(len(prefix), prefix, everything, datetime.now(UTC).isoformat()),
    )
    rules = read_rules(ledger.folder)
    with ledger.transaction():
        current = verdicts(ledger, rules)
        return [_review(ledger, row, current) for row in rows]


def find(ledger: Ledger, text: str) -> Review:
    """The proposal whose hash starts with `text`."""
    return reviews(ledger, everything=True, prefix=_full_hash(ledger, text))[0]


def approve(
    ledger: Ledger, review: Review, *, runs: int = DEFAULT_RUNS, days: float = DEFAULT_DAYS
) -> None:
    """Allow `runs` runs from now on, in place of any that were left."""
    if not (1 <= runs <= MAX_RUNS and 0 < days <= MAX_DAYS):
        raise FederationError(
            f"An approval is for 1 to {MAX_RUNS} runs, within at most {MAX_DAYS} days.\n"
            "Give numbers within those limits."
        )
    if review.obstacle:
        raise FederationError(
            f"This study cannot be approved: {review.obstacle}.\n"
            "Mend that, or tell the coordinator."
        )
    expires = (datetime.now(UTC) + timedelta(days)).isoformat()
    with ledger.transaction():
        ledger.sql(
            "UPDATE proposals SET consent = 'approved', expires = ?, runs_left = ? WHERE hash = ?",
            *(expires, runs, review.hash),
        )
        for caution in review.cautions:
            ledger.sql(
                "UPDATE cautions SET accepted = 1 WHERE hash = ? AND data = ? AND earlier = ?",
                *(review.hash, caution.data, caution.earlier),
            )
        roster = ", ".join(f"{peer.name} {peer.fingerprint}" for peer in review.proposal.roster)
        detail = (
            f"{review.proposal.study.name}: by {user_name()}; runs: {runs}; until {expires}; "
            f"sites: {roster}.{''.join(f' Accepted: {each}' for each in review.cautions)}"
        )
        audit.append(ledger, "approved", detail, study=review.hash)


def reject(ledger: Ledger, text: str) -> Consent:
    """Refuse the proposal whose hash starts with `text`, or withdraw its approval."""
    with ledger.transaction():
        key = _full_hash(ledger, text)
        given = ledger.value(
            "SELECT expires IS NOT NULL OR hash IN (SELECT hash FROM runs) FROM proposals "
            "WHERE hash = ?",
            key,
        )
        consent: Consent = "withdrawn" if given else "rejected"
        ledger.sql("UPDATE proposals SET consent = ?, runs_left = 0 WHERE hash = ?", consent, key)
        ledger.sql("UPDATE cautions SET accepted = 0 WHERE hash = ?", key)
        audit.append(ledger, consent, f"by {user_name()}", study=key)
    return consent


def _full_hash(ledger: Ledger, text: str) -> str:
    start = text.strip().lower()
    found = ledger.sql("SELECT hash FROM proposals WHERE substr(hash, 1, ?) = ?", len(start), start)
    if len(start) < SHORTEST or len(found) != 1:
        raise FederationError(
            f"{text!r} does not identify a study that this site was offered.\nGive at least "
            f"{SHORTEST} digits of the hash that `voicefed-client studies` shows."
        )
    return str(found[0][0])


def _review(ledger: Ledger, row: sqlite3.Row, current: dict[str, Verdict]) -> Review:
    key, proposal = row["hash"], _read_proposal(row["json"])
    offers = ledger.sql("SELECT * FROM offers WHERE hash = ? ORDER BY number", key)
    cautions = ledger.sql(
        "SELECT c.data, earlier, number, speakers FROM cautions c JOIN runs ON token = earlier "
        "WHERE c.hash = ? AND c.data IN (SELECT data FROM offers WHERE hash = ?) ORDER BY number",
        *(key, key),
    )
    decision = {"pending": "no decision"}.get(row["consent"], row["consent"])
    if decision == "approved":
        until = datetime.fromisoformat(row["expires"])
        decision += f" until {until:%Y-%m-%d %H:%M} UTC, runs left: {row['runs_left']}"
    known = ledger.sql("SELECT name, value FROM settings WHERE name LIKE 'key of %'")
    keys = {name.removeprefix("key of "): value for name, value in known}
    return Review(
        hash=key,
        proposal=proposal,
        decision=decision,
        runs={offer["number"]: current[offer["token"]] for offer in offers},
        speakers=offers[-1]["speakers"] if offers else None,
        cautions=[Caution(*each) for each in cautions],
        new_keys=[
            peer.name
            for peer in proposal.roster
            if keys.get(peer.name, peer.fingerprint) != peer.fingerprint
        ],
        obstacle=offers[-1]["obstacle"] if offers else None,
    )
