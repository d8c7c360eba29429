"""The record of the one run that is running. It waits out a database's outage or a full disk."""

import errno
import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, TypeVar

from sqlalchemy import Connection, Update, insert, select, update

from voicefed.errors import FederationError
from voicefed.evaluation.report import Report
from voicefed.progress import Progress
from voicefed_server.store import tables
from voicefed_server.store.database import FullError, OutageError
from voicefed_server.store.reading import Store
from voicefed_server.store.results import store_results
from voicefed_server.store.tables import now, runs

T = TypeVar("T")

RETRY_SECONDS = 1

log = logging.getLogger(__name__)


class RunEndedError(FederationError):
    """The run was ended from outside, and the store already says why."""


class RunRecord:
    """Each write may be repeated, since a lost connection hides whether it was committed."""

    patience = timedelta(minutes=10)  # with an offline site or a full disk

    def __init__(self, store: Store, run_id: int) -> None:
        self.id, self.store = run_id, store
        self.sites = [site.name for site in store.sites(run_id)]
        self._points = 0
        self._missed_since: dict[str, datetime] = {}

    def require_running(self) -> None:
        """Raise if the run has ended. While the database is out, no one can have ended it."""
        query = select(runs.c.state, runs.c.error).filter_by(id=self.id)
        with suppress(OutageError), self.store.database.transaction() as sql:
            state, error = sql.execute(query).one()
            if state != "running":
                raise RunEndedError(error or f"Run {self.id} has {state}.")

    def observe(self, progress: Progress, absent: Sequence[str] = ()) -> None:
        """A replay gives the same points in the same order, so their numbers keep out doubles."""
        finite = {name: value for name, value in progress.metrics.items() if math.isfinite(value)}
        self._points += bool(finite)
        key, stage = {"run_id": self.id, "number": self._points}, progress.stage

        def write(sql: Connection) -> None:
            change = self._change(stage=stage, done=progress.done, total=progress.total)
            known = select(tables.curve_points.c.number).filter_by(**key)
            if sql.execute(change).rowcount and finite and not sql.scalar(known):
                point = {"stage": stage, "round": progress.done, "metrics": finite}
                sql.execute(insert(tables.curve_points), key | point | {"absent": list(absent)})

        self._write(write)

    def waiting_for(self, sites: Sequence[str]) -> None:
        since = self._missed_since = {name: self._missed_since.get(name, now()) for name in sites}
        deadline = min(since.values()) + self.patience if since else None
        change = self._change(waiting_for=list(sites), deadline=deadline)
        self._write(lambda sql: sql.execute(change))

    def add_round(self, number: int, kind: str, started_at: datetime, sites: Sequence[str]) -> None:
        key = {"run_id": self.id, "number": number}

        def write(sql: Connection) -> None:
            if not sql.scalar(select(tables.rounds.c.number).filter_by(**key)):
                details = {"kind": kind, "started_at": started_at, "ended_at": now()}
                sql.execute(insert(tables.rounds), key | details)
                sql.execute(insert(tables.round_sites), [key | {"site": name} for name in sites])

        self._write(write)

    def fail(self, error: str) -> None:
        change = self._change(state="failed", error=error, ended_at=now())
        self._write(lambda sql: sql.execute(change), durable=True)

    def finish(self, report: Report, files: Mapping[str, bytes]) -> None:
        """Store the results and the state together, so that a finished run always has them."""
        headline = {"synthetic": report.synthetic, "auc": report.screening.auc, "error": None}

        def write(sql: Connection) -> None:
            if sql.execute(self._change(state="finished", ended_at=now(), **headline)).rowcount:
                store_results(sql, self.id, report, files)

        self._write(write, durable=True)  # the run's totals are deleted next

    def persist(self, step: Callable[[], T]) -> T:
        """Try a step until it works, with the run shown as paused meanwhile.

        A full disk gets `patience`, since the run's own totals may be what fills it.
        """
        began = None
        while True:
            try:
                outcome = step()
            except (OutageError, OSError) as error:
                self.require_running()
                trouble = self._trouble(error)
                if began is None:
                    began = time.monotonic()
                    log.error("Run %d is paused: %s", self.id, trouble)
                waited = timedelta(seconds=time.monotonic() - began)
                if isinstance(trouble, FullError) and waited > self.patience:
                    raise trouble from None
                with suppress(OutageError), self.store.database.transaction() as sql:
                    sql.execute(self._change(error=str(trouble)))
                time.sleep(RETRY_SECONDS)
            else:
                if began is not None:
                    log.info("Run %d goes on", self.id)
                    self._write(lambda sql: sql.execute(self._change(error=None)))
                return outcome

    def _trouble(self, error: OutageError | OSError) -> OutageError:
        if isinstance(error, OutageError):
            return error
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise error
        return FullError(
            f"The coordinator's disk is full.\nFree some space for {self.store.database.folder}."
        )

    def _write(self, write: Callable[[Connection], object], *, durable: bool = False) -> None:
        def step() -> None:
            with self.store.database.transaction(durable=durable) as sql:
                write(sql)

        self.persist(step)

    def _change(self, **values: Any) -> Update:
        """A run that has ended stays as it ended."""
        return update(runs).where(runs.c.id == self.id, runs.c.state == "running").values(values)
