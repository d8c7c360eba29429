"""What is read of a coordinator's runs, sites, rounds and audit. All times are in UTC."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from voicefed_server.store.tables import now

RunState = Literal["queued", "running", "paused", "finished", "failed", "cancelled", "interrupted"]
Reason = Literal["not enrolled", "offline", "other version", "approval"]
Action = Literal["launched", "cancelled", "invited", "revoked", "restored"]

SILENCE = timedelta(seconds=30)  # after which a site, or the coordinator, counts as gone


@dataclass(frozen=True)
class RunSummary:
    id: int
    study_name: str
    state: RunState
    launched_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    stage: str | None  # `done` of `total` steps of this stage are over
    done: int | None
    total: int | None
    awaited: dict[str, Reason]  # the sites that hold the run up, and why
    deadline: datetime | None  # when it stops waiting for them
    error: str | None  # the cause and the fix, when paused or ended without a model
    synthetic: bool | None  # known once finished
    auc: float | None  # screening, out of fold, over all sites

    @property
    def ended(self) -> bool:
        return self.ended_at is not None

    @property
    def waiting_for(self) -> list[str]:
        return list(self.awaited)

    @property
    def reasons(self) -> str:
        return ", ".join(f"{site} ({reason})" for site, reason in self.awaited.items())


@dataclass(frozen=True)
class SiteSummary:
    name: str
    enrolled_at: datetime | None  # None while only invited
    revoked_at: datetime | None
    seen_at: datetime | None
    version: str | None
    other_version: bool | None

    @property
    def state(self) -> Literal["invited", "online", "offline", "revoked"]:
        if self.revoked_at is not None:
            return "revoked"
        if self.enrolled_at is None:
            return "invited"
        return "online" if self.seen_at and now() - self.seen_at < SILENCE else "offline"

    def holds_up(self, *, approved: bool) -> Reason | None:
        """Why a queued run cannot start with this site."""
        if self.enrolled_at is None:
            return "not enrolled"
        if self.other_version:
            return "other version"
        if self.state != "online":  # a run that began without it would spend the others' approvals
            return "offline"
        return None if approved else "approval"


@dataclass(frozen=True)
class RoundSummary:
    number: int
    kind: str
    seconds: float
    sites: list[str]


@dataclass(frozen=True)
class Event:
    at: datetime
    actor: str
    action: Action
    subject: str
