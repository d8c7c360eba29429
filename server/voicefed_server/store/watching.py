"""What someone who watches a coordinator wants to know: time left, approvals and invitations."""

from collections import defaultdict
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from sqlalchemy import distinct, func, select

from voicefed.study import Study, network_rounds
from voicefed_server.store.reading import Store
from voicefed_server.store.summaries import RunSummary
from voicefed_server.store.tables import OPEN, curve_points, now, rounds, run_sites, runs, sites

PACE_ROUNDS = 9


class TimeLeft(NamedTuple):
    """Until the present stage's last step, at the pace of its latest rounds."""

    span: timedelta
    later: timedelta  # for the networks still to be trained after this one, at the same pace
    converges: bool  # the convex heads stop when solved, usually long before the last step
    may_stop: bool  # training stops early if its loss no longer falls


def time_left(store: Store, run: RunSummary) -> TimeLeft | None:
    """None unless the stage is a series of like rounds, some done and some to come."""
    if run.state != "running" or run.awaited or not run.done or run.done >= (run.total or 0):
        return None
    latest = select(rounds.c.kind, rounds.c.ended_at).filter_by(run_id=run.id)
    latest = latest.order_by(rounds.c.number.desc()).limit(min(run.done, PACE_ROUNDS) + 1)
    begun = select(func.count(distinct(curve_points.c.stage)))
    with store.database.transaction() as sql:
        found = sql.execute(latest).all()
        launched = sql.execute(select(runs.c.launched_study).filter_by(id=run.id)).scalar_one()
        stages = sql.scalar(begun.where(curve_points.c.run_id == run.id))
    if len(found) < 2 or (kind := found[0].kind) not in ("head_gradient", "train"):
        return None
    # A median, so that one wait for a site or a restart does not stretch the estimate.
    pace = median((new.ended_at - old.ended_at).total_seconds() for new, old in pairwise(found))
    study = Study.model_validate_json(launched)
    planned = [count for count in network_rounds(study).values() if count]
    later = sum(planned[stages:]) if kind == "train" else 0
    return TimeLeft(
        timedelta(seconds=pace * ((run.total or 0) - run.done)),
        later=timedelta(seconds=pace * later),
        converges=kind == "head_gradient",
        may_stop=study.training.patience is not None,
    )


def rest_of_last_run(store: Store, run_id: int) -> timedelta | None:
    """How long the latest finished run of the same study and sites took from this step on."""
    same = select(runs.c.proposal).filter_by(id=run_id).correlate(None).scalar_subquery()
    finished = select(runs.c.id, runs.c.started_at, runs.c.ended_at).order_by(runs.c.id.desc())
    steps = select(rounds.c.kind, rounds.c.ended_at).order_by(rounds.c.number)
    with store.database.transaction() as sql:
        last = sql.execute(finished.filter_by(state="finished", proposal=same).limit(1)).first()
        if last is None:
            return None
        kinds = sql.scalars(steps.filter_by(run_id=run_id)).all()
        earlier = sql.execute(steps.filter_by(run_id=last.id)).all()
    # By kind and not by number, since other data take the heads another number of steps.
    ends = [end for kind, end in earlier if [kind] == kinds[-1:]]
    reached = ends[: kinds.count(kinds[-1])][-1] if ends else last.started_at
    rest: timedelta = last.ended_at - reached
    return rest


def approvals(store: Store) -> dict[str, dict[int, bool]]:
    """By site, then by open run: whether the site has approved it."""
    query = select(run_sites.c.site, runs.c.id, run_sites.c.consent).join(runs).where(OPEN)
    found: dict[str, dict[int, bool]] = defaultdict(dict)
    with store.database.transaction() as sql:
        for site, run_id, consent in sql.execute(query.order_by(runs.c.id)):
            found[site][run_id] = consent == "approved"
    return dict(found)


def open_invitations(store: Store) -> dict[str, datetime]:
    """When each invitation that can still be used expires."""
    expires_at = sites.c.invitation_expires_at
    query = select(sites.c.name, expires_at).where(
        sites.c.invitation_digest.is_not(None), expires_at > now()
    )
    with store.database.transaction() as sql:
        return {row.name: row.invitation_expires_at for row in sql.execute(query)}
