"""What the commands and the dashboard read of a coordinator."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import ColumnElement, func, select

from voicefed.formats import refuse_newer_json
from voicefed_server.folder import RUNS_FOLDER
from voicefed_server.store import tables
from voicefed_server.store.database import Database, StoreError
from voicefed_server.store.summaries import (
    SILENCE,
    Event,
    Reason,
    RoundSummary,
    RunSummary,
    SiteSummary,
)

if TYPE_CHECKING:
    from voicefed.evaluation.report import CurvePoint, Report

STOPPED = (
    "The coordinator has stopped, or cannot write to its database.\n"
    "Start `voicefed-server serve`, or read its log. The run then goes on from its last round."
)

_SITE = [tables.sites.c[field.name] for field in fields(SiteSummary)]
_RUN = [tables.runs.c[field.name] for field in fields(RunSummary) if field.name != "awaited"]
_MARK = select(func.count(), func.count(tables.runs.c.token)).where(tables.OPEN)
_MARK = _MARK.add_columns(select(func.count()).select_from(tables.runs).scalar_subquery())


class QueueMark(NamedTuple):
    """Counts of runs. They change whenever one is launched, offered or ended."""

    open: int
    offered: int
    launched: int


class Store:
    """A coordinator's runs and sites. Every call reads afresh, and threads may share one."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def runs(self, state: str | None = None) -> list[RunSummary]:
        """Newest first."""
        return self._runs(tables.runs.c.state == state) if state else self._runs()

    def queue_mark(self) -> QueueMark:
        with self.database.transaction() as sql:
            return QueueMark._make(sql.execute(_MARK).one())

    def run_folder(self, run_id: int) -> Path:
        return self.database.folder / RUNS_FOLDER / str(run_id)

    def events(self) -> list[Event]:
        """The audit, oldest first."""
        query = select(*(tables.events.c[field.name] for field in fields(Event)))
        with self.database.transaction() as sql:
            return [Event(*row) for row in sql.execute(query.order_by(tables.events.c.id))]

    def run(self, run_id: int) -> RunSummary:
        if found := self._runs(tables.runs.c.id == run_id):
            return found[0]
        raise StoreError(f"There is no run {run_id}.\n`voicefed-server runs` lists them.")

    def report(self, run_id: int) -> Report | None:
        """None unless the run has finished."""
        from voicefed.evaluation.report import Report

        versions = tables.model_versions.c
        with self.database.transaction() as sql:
            report = sql.scalar(select(versions.report).where(versions.run_id == run_id))
        if report is None:
            return None
        refuse_newer_json(report, f"The report of run {run_id}", StoreError)
        return Report.model_validate_json(report)

    def settings(self, run_id: int) -> dict[str, Any]:
        """A run's study as JSON: as the sites got it, or as launched if they never did."""
        study = func.coalesce(tables.studies.c.settings, tables.runs.c.launched_study)
        query = select(study).select_from(tables.runs.outerjoin(tables.studies))
        with self.database.transaction() as sql:
            return dict(
                json.loads(sql.execute(query.where(tables.runs.c.id == run_id)).scalar_one())
            )

    def curves(self, run_id: int) -> list[CurvePoint]:
        """The learning-curve points so far, oldest first."""
        from voicefed.evaluation.report import CurvePoint

        points = tables.curve_points.c
        query = select(points.stage, points.round, points.metrics, points.absent)
        query = query.where(points.run_id == run_id).order_by(points.number)
        with self.database.transaction() as sql:
            return [CurvePoint(**row) for row in sql.execute(query).mappings()]

    def files(self, run_id: int) -> dict[str, bytes]:
        """A finished run's model, report and model card, by file name."""
        if (state := self.run(run_id).state) != "finished":
            raise StoreError(
                f"Run {run_id} has no model: its state is {state}.\n"
                "Choose a finished run from `voicefed-server runs`."
            )
        return {name: self.file(run_id, name) for name in tables.RESULT_FILES}

    def file(self, run_id: int, name: str) -> bytes:
        query = select(tables.RESULT_FILES[name]).filter_by(run_id=run_id)
        with self.database.transaction() as sql:
            content: bytes = sql.execute(query).scalar_one()
        return content

    def sites(self, run_id: int | None = None) -> list[SiteSummary]:
        """All sites, or those of one run, in order of name."""
        query = select(*_SITE)
        if run_id is not None:
            query = query.join(tables.run_sites).where(tables.run_sites.c.run_id == run_id)
        with self.database.transaction() as sql:
            found = [SiteSummary(**row) for row in sql.execute(query).mappings()]
        return sorted(found, key=lambda site: site.name)  # a database's own order follows a locale

    def rounds(self, run_id: int) -> list[RoundSummary]:
        query = (
            select(tables.rounds, tables.round_sites.c.site)
            .join(tables.round_sites)
            .where(tables.rounds.c.run_id == run_id)
            .order_by(tables.rounds.c.number)
        )
        found: dict[int, RoundSummary] = {}
        with self.database.transaction() as sql:
            for row in sql.execute(query):
                seconds = (row.ended_at - row.started_at).total_seconds()
                empty = RoundSummary(row.number, row.kind, seconds, [])
                found.setdefault(row.number, empty).sites.append(row.site)
        for summary in found.values():
            summary.sites.sort()
        return list(found.values())

    def _runs(self, *conditions: ColumnElement[bool]) -> list[RunSummary]:
        runs = tables.runs.c
        query = select(runs.alive_at, runs.waiting_for, *_RUN).where(*conditions)
        members = (
            select(runs.id, tables.run_sites.c.consent, *_SITE)
            .select_from(tables.runs.join(tables.run_sites).join(tables.sites))
            .where(runs.started_at.is_(None), *conditions)
        )
        held_up: dict[int, dict[str, Reason]] = defaultdict(dict)
        with self.database.transaction() as sql:
            rows = sql.execute(query.order_by(runs.id.desc())).mappings().all()
            for run_id, consent, *details in sql.execute(members.where(tables.OPEN)):
                site = SiteSummary(*details)
                if reason := site.holds_up(approved=consent == "approved"):
                    held_up[run_id][site.name] = reason
        found = []
        for row in map(dict, rows):
            alive_at, offline = row.pop("alive_at"), row.pop("waiting_for") or []
            awaited: dict[str, Reason] = {}
            if row["state"] == "queued":
                awaited = dict(sorted(held_up[row["id"]].items()))
            elif row["state"] == "running":
                # A coordinator that was killed could not say so itself.
                if alive_at is None or tables.now() - alive_at > SILENCE:
                    row |= {"state": "paused", "error": STOPPED}
                elif row["error"]:
                    row["state"] = "paused"
                else:
                    awaited = dict.fromkeys(offline, "offline")
            row["deadline"] = row["deadline"] if awaited else None
            found.append(RunSummary(awaited=awaited, **row))
        return found
