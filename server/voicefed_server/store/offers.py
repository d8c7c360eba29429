"""Each run's offer, the sites' answers to it, and what each site is told."""

import re
import secrets
from collections import defaultdict

from sqlalchemy import and_, func, insert, select, update

from voicefed.federation.consent import Delivery, Offer, Proposal, SiteStatus
from voicefed.federation.wire import VERSION
from voicefed.study import Study
from voicefed_server.store.reading import Store
from voicefed_server.store.runs import end_runs, runs_of
from voicefed_server.store.tables import OPEN, model_versions, now, run_sites, runs, sites, studies

DELIVERIES = 10  # a site is told of this many of its latest finished runs
REFUSALS = {"rejected": "rejected the study", "withdrawn": "withdrew its approval"}

# A name that was given to another key inherits none of the earlier key's runs.
_MEMBERS = runs.join(run_sites).join(
    sites, and_(sites.c.name == run_sites.c.site, sites.c.public_key == run_sites.c.public_key)
)


def unoffered_studies(store: Store) -> dict[int, Study]:
    query = select(runs.c.id, runs.c.launched_study).filter_by(state="queued", token=None)
    with store.database.transaction() as sql:
        rows = sql.execute(query.order_by(runs.c.id)).all()
    return {row.id: Study.model_validate_json(row.launched_study) for row in rows}


def make_offer(store: Store, run_id: int, proposal: Proposal) -> None:
    """Fix a run's token and proposal for good, unless a site's key has just changed."""
    study, token = proposal.study, secrets.token_hex(16)
    keys = {peer.name: peer.public_key.encode() for peer in proposal.roster}
    present = select(sites.c.name, sites.c.public_key).where(sites.c.name.in_(keys))
    unoffered = update(runs).filter_by(id=run_id, state="queued", token=None)
    with store.database.transaction(durable=True) as sql:
        if {row.name: row.public_key for row in sql.execute(present.with_for_update())} != keys:
            return
        if not sql.scalar(select(studies.c.hash).filter_by(hash=study.hash)):
            sql.execute(insert(studies).values(hash=study.hash, settings=study.model_dump_json()))
        fixed = {"token": token, "proposal": proposal.model_dump_json(), "study_hash": study.hash}
        if sql.execute(unoffered.values(fixed)).rowcount:
            for name, key in keys.items():
                member = update(run_sites).filter_by(run_id=run_id, site=name)
                sql.execute(member.values(public_key=key))


def open_offers(store: Store) -> dict[int, Offer]:
    query = select(runs.c.id, runs.c.token, runs.c.proposal).where(OPEN, runs.c.token.is_not(None))
    with store.database.transaction() as sql:
        rows = sql.execute(query.order_by(runs.c.id)).all()
    return {
        run: Offer(run=run, token=token, proposal=Proposal.model_validate_json(proposal))
        for run, token, proposal in rows
    }


def latest_deliveries(store: Store) -> dict[str, dict[int, Delivery]]:
    """By site, then by run."""
    age = func.row_number().over(partition_by=sites.c.name, order_by=runs.c.ended_at.desc())
    columns = sites.c.name, runs.c.id, runs.c.token, model_versions.c.digests, age.label("age")
    finished = select(*columns).select_from(_MEMBERS.join(model_versions)).subquery()
    latest = select(finished).where(finished.c.age <= DELIVERIES).order_by(finished.c.id)
    found: dict[str, dict[int, Delivery]] = defaultdict(dict)
    with store.database.transaction() as sql:
        for row in sql.execute(latest):
            found[row.name][row.id] = Delivery(token=row.token, files=row.digests)
    return dict(found)


def note_status(store: Store, site: str, status: SiteStatus) -> None:
    """Keep a site's version and its answers. A refusal ends the run."""
    version = status.version if re.fullmatch(r"\d[a-z\d.+!]*", status.version) else "unknown"
    offered = select(runs.c.id, runs.c.token).where(OPEN, runs_of(site))
    with store.database.transaction() as sql:
        told = {"version": version, "other_version": status.version != VERSION, "seen_at": now()}
        sql.execute(update(sites).filter_by(name=site).values(told))
        for run_id, token in sql.execute(offered).all():
            if consent := status.consents.get(token):
                member = update(run_sites).filter_by(run_id=run_id, site=site)
                sql.execute(member.values(consent=consent))
                if consent in REFUSALS:
                    fix = "Ask the site why, or launch without it by using --site."
                    end_runs(sql, runs.c.id == run_id, f"Site {site} {REFUSALS[consent]}.\n{fix}")
