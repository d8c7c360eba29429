"""The queue of runs: adding to it, starting from it, and ending a run from outside."""

import shutil
from collections.abc import Collection, Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from voicefed.study import Study
from voicefed_server.folder import APPROVAL_DAYS, RUNS_FOLDER
from voicefed_server.store.audit import audit
from voicefed_server.store.copying import count_on
from voicefed_server.store.database import StoreError
from voicefed_server.store.reading import Store
from voicefed_server.store.record import RunRecord
from voicefed_server.store.summaries import RunState
from voicefed_server.store.tables import OPEN, events, now, run_sites, runs

LEAP = 1000  # run numbers


def queue_run(
    store: Store,
    study: Study,
    sites: Sequence[str],
    *,
    days: int = APPROVAL_DAYS,
    actor: str | None = None,
) -> int:
    """Queue a study for sites that have `days` to approve it. Gives the run's id."""
    new = insert(runs).values(
        study_name=study.name,
        launched_study=study.model_dump_json(),
        state="queued",
        launched_at=now(),
        deadline=now() + timedelta(days=days),
    )
    with store.database.transaction(durable=True) as sql:
        if (run_id := _first_after_restore(sql)) is None:
            run_id = int(sql.execute(new.returning(runs.c.id)).scalar_one())
        else:
            sql.execute(new.values(id=run_id))
            count_on(sql, runs)
        sql.execute(insert(run_sites), [{"run_id": run_id, "site": name} for name in sites])
        audit(sql, actor, "launched", f"run {run_id} ({study.name}) with {', '.join(sites)}")
    return run_id


def _first_after_restore(sql: Connection) -> int | None:
    """Sites file results by number, and may hold those of runs since the backup."""
    acts = select(events.c.action).where(events.c.action.in_(("launched", "restored")))
    if sql.scalar(acts.order_by(events.c.id.desc()).limit(1)) != "restored":
        return None
    last: int = sql.scalar(select(func.max(runs.c.id))) or 0
    return last + LEAP + 1


def start_next_run(store: Store, among: Collection[int] | None = None) -> RunRecord | None:
    """Mark the oldest queued run as running; with `among`, the oldest of those."""
    queued = [runs.c.state == "queued", *([] if among is None else [runs.c.id.in_(among)])]
    with store.database.transaction() as sql:
        run_id = sql.scalar(select(runs.c.id).where(*queued).order_by(runs.c.id).limit(1))
        if run_id is None:
            return None
        start = update(runs).where(*queued, runs.c.id == run_id)
        running = start.values(state="running", started_at=now(), alive_at=now(), deadline=None)
        started = sql.execute(running).rowcount
    return RunRecord(store, run_id) if started else None


def resume_run(store: Store) -> RunRecord | None:
    """The run that a coordinator left unfinished."""
    with store.database.transaction() as sql:
        run_id = sql.scalar(select(runs.c.id).filter_by(state="running").order_by(runs.c.id))
        if run_id is None:
            return None
        afresh = update(runs).where(OPEN, runs.c.id == run_id)
        sql.execute(afresh.values(alive_at=now(), waiting_for=None, deadline=None, error=None))
    return RunRecord(store, run_id)


def mark_runs_alive(store: Store, *, alive: bool = True) -> None:
    with store.database.transaction() as sql:
        running = update(runs).filter_by(state="running")
        sql.execute(running.values(alive_at=now() if alive else None))


def cancel_run(store: Store, run_id: int, *, actor: str | None = None) -> None:
    store.run(run_id)
    with store.database.transaction(durable=True) as sql:
        actor = audit(sql, actor, "cancelled", f"run {run_id}")
        cause = f"{actor} cancelled it.\nLaunch the study again if it is still wanted."
        if not end_runs(sql, runs.c.id == run_id, cause, "cancelled"):
            raise StoreError(f"Run {run_id} has already ended.\n`voicefed-server runs` says how.")
    sweep(store)


def fail_run(store: Store, run_id: int, error: str) -> None:
    with store.database.transaction(durable=True) as sql:
        end_runs(sql, runs.c.id == run_id, error)
    sweep(store)


def interrupt_runs(store: Store) -> None:
    """End every run, when the identity that its sites trust is gone."""
    cause = "The coordinator of this run is gone for good.\nLaunch the study again."
    with store.database.transaction() as sql:
        end_runs(sql, OPEN, cause, "interrupted")
    sweep(store)


def end_runs(
    sql: Connection, which: ColumnElement[bool], error: str, state: RunState = "failed"
) -> int:
    """A run that has ended stays as it ended. Gives the number that end now."""
    ending = update(runs).where(OPEN, which)
    return sql.execute(ending.values(state=state, error=error, ended_at=now())).rowcount


def runs_of(site: str) -> ColumnElement[bool]:
    return runs.c.id.in_(select(run_sites.c.run_id).filter_by(site=site))


def sweep(store: Store) -> None:
    """Delete the totals and pinned files of every run that has ended."""
    folders = list((store.database.folder / RUNS_FOLDER).glob("*"))  # first: more may be made
    with store.database.transaction() as sql:
        needed = {store.run_folder(run_id) for run_id in sql.scalars(select(runs.c.id).where(OPEN))}
    for folder in set(folders) - needed:
        shutil.rmtree(folder, ignore_errors=True)  # another process may be sweeping too
