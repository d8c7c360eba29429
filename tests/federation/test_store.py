"""The store, on SQLite and on PostgreSQL."""

import getpass
import stat
import threading
from contextlib import nullcontext
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import event, insert, select, update
from sqlalchemy.exc import IntegrityError

from coordinator.databases import PASSWORD, postgres_url
from dashboard.stored_runs import build_report, finish
from voicefed.errors import VoicefedError
from voicefed.federation.consent import Peer, Proposal, SiteStatus
from voicefed.federation.wire import VERSION
from voicefed.progress import Progress
from voicefed.study import ResolvedStudy, Study, parse_study
from voicefed_server.launching import launch
from voicefed_server.store import StoreError, create_store, open_store, tables
from voicefed_server.store.offers import latest_deliveries, make_offer, note_status, open_offers
from voicefed_server.store.record import RunEndedError
from voicefed_server.store.runs import cancel_run, interrupt_runs, resume_run, start_next_run
from voicefed_server.store.sites import enrol, mark_seen, open_invitation, revoke_site, site_keys
from voicefed_server.store.tables import now

TOMORROW = now() + timedelta(days=1)


@pytest.fixture(params=[nullcontext, postgres_url], ids=["sqlite", "postgres"])
def store(request, tmp_path):
    with request.param() as url:
        store = create_store(tmp_path / "coordinator", url)
        join(store, "a")
        join(store, "É")
        yield store
        store.database.engine.dispose()


def join(store, name, key=None):
    key = key or f"key of {name}".encode()
    return enrol(store, name, open_invitation(store, name, TOMORROW), key)


def proposal_for(store, run):
    keys = site_keys(store)
    roster = [Peer(name=s.name, public_key=keys[s.name].decode()) for s in store.sites(run)]
    return Proposal(study=ResolvedStudy(), roster=roster)


def offered(store, *sites):
    run = launch(store, Study(), sites).run
    make_offer(store, run, proposal_for(store, run))
    return open_offers(store)[run]


def answer(store, site, offer, consent, version=VERSION):
    note_status(store, site, SiteStatus(version=version, consents={offer.token: consent}))


def test_the_migrations_build_the_tables_as_declared(store):
    with store.database.transaction() as sql:
        context = MigrationContext.configure(sql, opts={"compare_server_default": True})
        assert context.get_current_revision() == tables.REVISION
        assert compare_metadata(context, tables.metadata) == []
        if sql.dialect.name == "sqlite":
            assert sql.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_a_later_migration_can_alter_a_table_that_others_refer_to(store, monkeypatch):
    def upgrade(config, _):
        operations = Operations(MigrationContext.configure(config.attributes["connection"]))
        with operations.batch_alter_table("runs") as table:
            table.alter_column("study_name", nullable=True)

    run = offered(store, "a", "É").run
    monkeypatch.setattr("alembic.command.upgrade", upgrade)
    store.database.migrate()
    assert len(store.sites(run)) == 2
    with pytest.raises(IntegrityError), store.database.transaction() as sql:
        sql.execute(insert(tables.run_sites).values(run_id=run, site="unknown"))


def test_what_people_were_told_is_done_reaches_the_disk(tmp_path):
    store, levels = create_store(tmp_path), []

    @event.listens_for(store.database.engine, "commit")
    def note(sql):
        if sql.connection.driver_connection.in_transaction:
            levels.append(sql.exec_driver_sql("PRAGMA synchronous").scalar())

    join(store, "a"), join(store, "b")
    cancel_run(store, offered(store).run)
    revoke_site(store, "a")
    assert levels == [2] * 8  # FULL, for two invitations and enrolments, and each act since


def test_a_key_that_enrols_during_a_revocation_is_shut_out_too(store):
    secret, enrolled = open_invitation(store, "late", TOMORROW), []
    racer = threading.Thread(target=lambda: enrolled.append(enrol(store, "late", secret, b"key")))

    @event.listens_for(store.database.engine, "after_execute")
    def after_the_key_is_read(*_):
        if racer.ident is None:
            racer.start()
            racer.join(0.3)

    revoke_site(store, "late")
    racer.join()
    assert enrolled == [False]


def test_only_the_owner_can_read_it(store):
    folder = store.database.folder
    assert all(stat.S_IMODE(p.stat().st_mode) & 0o077 == 0 for p in [folder, *folder.iterdir()])


def test_a_missing_store_is_not_made_by_reading(tmp_path):
    with pytest.raises(StoreError, match="no coordinator here"):
        open_store(tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    (tmp_path / "coordinator.db").write_text("not a database, but long enough to look like one")
    with pytest.raises(StoreError, match=r"coordinator\.db: file is not a database"):
        open_store(tmp_path)
    assert (tmp_path / "coordinator.db").read_text().startswith("not a database")


def test_a_newer_schema_is_refused(store):
    with store.database.transaction() as sql:
        sql.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer voicefed"):
        open_store(store.database.folder)


def test_an_invitation_admits_one_key_once(store):
    secret = open_invitation(store, "b", TOMORROW)
    assert not enrol(store, "b", "another secret", b"key of b")
    assert not enrol(store, "a", secret, b"key of b")
    assert not enrol(store, "b", secret, b"key of a")
    assert enrol(store, "b", secret, b"key of b")
    assert enrol(store, "b", secret, b"key of b")  # as after a lost answer
    assert not enrol(store, "b", secret, b"another key")
    assert site_keys(store) == {"a": b"key of a", "b": b"key of b", "É": "key of É".encode()}


def test_expired_and_replaced_invitations_admit_no_one(store):
    assert not enrol(store, "b", open_invitation(store, "b", now()), b"key")
    replaced = open_invitation(store, "b", TOMORROW)
    open_invitation(store, "b", TOMORROW)
    assert not enrol(store, "b", replaced, b"key")


def test_a_revoked_key_never_enrols_again_and_only_its_sites_runs_end(store):
    join(store, "b")
    running, queued, others = offered(store), offered(store, "a", "b"), offered(store, "b", "É")
    record, unspent = start_next_run(store), open_invitation(store, "a", TOMORROW)
    revoke_site(store, "a")
    with pytest.raises(RunEndedError, match="Site a was revoked"):
        record.require_running()
    states = [store.run(offer.run).state for offer in (running, queued, others)]
    assert states == ["failed", "failed", "queued"]
    assert store.sites()[0].state == "revoked"
    assert not enrol(store, "a", unspent, b"a new key")
    with pytest.raises(VoicefedError, match="a: revoked"):
        launch(store, Study(), ["a", "b"])
    assert not join(store, "a")
    assert not join(store, "another name", b"key of a")
    assert join(store, "a", b"a new key")


def test_a_names_new_key_inherits_no_run_and_no_result(store):
    finished, _ = offered(store), finish(start_next_run(store), build_report(["a", "É"]))
    assert latest_deliveries(store)["a"][finished.run].token == finished.token
    queued = offered(store)
    assert join(store, "a", b"a new key")
    assert list(latest_deliveries(store)) == ["É"]
    assert "Site a enrolled anew" in store.run(queued.run).error


def test_runs_start_in_order_with_the_enrolled_sites(store):
    open_invitation(store, "only invited", TOMORROW)
    first, second, third = (launch(store, Study()).run for _ in range(3))
    record = start_next_run(store, [third, second])
    assert (record.id, record.sites) == (second, ["a", "É"])
    states = [(run.id, run.state) for run in store.runs()]
    assert states == [(third, "queued"), (second, "running"), (first, "queued")]


def test_launch_says_at_once_what_does_not_fit(store):
    for settings, sites, cause in [
        ({}, ["a", "z"], "no site z"),
        ({}, ["a", "a"], "at least two sites"),
        ({"training": {"quorum": 3}}, [], "quorum is 3, and this run has 2"),
    ]:
        with pytest.raises(VoicefedError, match=cause):
            launch(store, parse_study(settings), sites)
    assert store.runs() == []
    assert "each can work out the other's part" in launch(store, Study()).warning
    for number in range(19):
        join(store, f"site {number}")
    assert launch(store, Study()).warning is None
    assert launch(store, parse_study({"training": {"quorum": 2}})).warning
    with pytest.raises(VoicefedError, match="needs 2 to 20 sites, and this run has 21"):
        launch(store, parse_study({"evaluation": {"leave_one_site_out": True}}))


def test_an_offer_is_fixed_for_good(store):
    offer = offered(store)
    other = offer.proposal.model_copy(update={"study": ResolvedStudy(seed=1)})
    make_offer(store, offer.run, other)
    assert open_offers(store) == {offer.run: offer}


def test_a_queued_run_says_whom_it_awaits_and_why(store):
    open_invitation(store, "b", TOMORROW)
    early = launch(store, Study(), ["a", "b"], days=1).run
    assert store.run(early).awaited == {"a": "offline", "b": "not enrolled"}
    assert abs(store.run(early).deadline - TOMORROW) < timedelta(hours=1)
    offer = offered(store)
    answer(store, "a", offer, "pending")
    answer(store, "É", offer, "approved", version="9.9\x1b[2J\0")
    assert store.run(offer.run).awaited == {"a": "approval", "É": "other version"}
    assert [site.version for site in store.sites(offer.run)] == [VERSION, "unknown"]
    for site in ("a", "É"):
        answer(store, site, offer, "approved")
    assert (store.run(offer.run).awaited, store.run(offer.run).deadline) == ({}, None)
    mark_seen(store, {"a": now() - timedelta(hours=1)})
    assert store.run(offer.run).awaited == {"a": "offline"}  # it would begin only to fail


def test_only_a_runs_own_sites_can_end_it_by_refusing(store):
    join(store, "b")
    running, queued = offered(store, "a", "É"), offered(store, "a", "É")
    start_next_run(store)
    answer(store, "b", queued, "rejected")
    assert not store.run(queued.run).ended
    answer(store, "a", queued, "rejected")
    answer(store, "É", running, "withdrawn")
    assert store.run(queued.run).error.startswith("Site a rejected the study.")
    assert store.run(running.run).error.startswith("Site É withdrew its approval.")


def test_cancelling_deletes_the_totals_and_is_audited(store):
    running, queued = launch(store, Study(), actor="ann").run, launch(store, Study()).run
    record = start_next_run(store)
    for run in (running, queued):
        store.run_folder(run).mkdir(parents=True)
    cancel_run(store, running, actor="bob")
    assert [store.run_folder(run).exists() for run in (running, queued)] == [False, True]
    with pytest.raises(RunEndedError, match="bob cancelled"):
        record.require_running()
    cancel_run(store, queued)
    with pytest.raises(StoreError, match="already ended"):
        cancel_run(store, queued)
    revoke_site(store, "a", actor="cy")
    assert [run.state for run in store.runs()] == ["cancelled", "cancelled"]
    user = getpass.getuser()
    assert [(event.actor, event.action, event.subject) for event in store.events()] == [
        (user, "invited", "a"),
        (user, "invited", "É"),
        ("ann", "launched", "run 1 (study) with a, É"),
        (user, "launched", "run 2 (study) with a, É"),
        ("bob", "cancelled", "run 1"),
        (user, "cancelled", "run 2"),
        ("cy", "revoked", "a"),
    ]


def test_curves_can_be_read_while_a_run_goes_on_and_a_replay_doubles_none(store):
    run = launch(store, Study()).run
    for record, rounds in ((start_next_run(store), 1), (resume_run(store), 2)):
        record.observe(Progress(stage="Training", done=0, total=2))
        for done in range(1, rounds + 1):
            progress = Progress(stage="Training", done=done, total=2, metrics={"loss": 1 / done})
            record.observe(progress, ["a"])
    points = [(p.round, p.metrics, p.absent) for p in store.curves(run)]
    assert points == [(1, {"loss": 1}, ["a"]), (2, {"loss": 0.5}, ["a"])]
    assert (store.run(run).done, store.report(run)) == (2, None)
    with pytest.raises(StoreError, match="its state is running"):
        store.files(run)


def test_a_running_run_gives_the_deadline_of_an_offline_site(store):
    run, record = launch(store, Study()).run, start_next_run(store)
    record.waiting_for(["a"])
    deadline = store.run(run).deadline
    assert abs(deadline - now() - record.patience) < timedelta(minutes=1)
    record.waiting_for(["a", "É"])
    assert (store.run(run).reasons, store.run(run).deadline) == (
        "a (offline), É (offline)",
        deadline,
    )


def test_results_are_stored_once_with_their_hidden_cells(store):
    launch(store, Study())
    record, report = start_next_run(store), build_report(["a", "É"])
    report.sites["a"].screening.confusion = [[20, None], [None, 15]]
    for _ in range(2):
        finish(record, report)
    query = select(tables.confusion_matrices.c.counts).filter_by(site="a", phase="screening")
    with store.database.transaction() as sql:
        assert sql.scalars(query).all() == [[[20, None], [None, 15]]]


def test_an_ended_run_stays_as_it_ended(store):
    run, record = launch(store, Study()).run, start_next_run(store)
    interrupt_runs(store)
    record.fail("late")
    assert store.run(run).state == "interrupted"


def test_a_run_whose_coordinator_was_killed_reads_as_paused_until_it_resumes(store):
    run, _ = launch(store, Study()).run, start_next_run(store)
    with store.database.transaction() as sql:
        sql.execute(update(tables.runs).values(alive_at=now() - timedelta(hours=1)))
    assert (store.run(run).state, store.run(run).ended) == ("paused", False)
    assert resume_run(store).id == run
    assert store.run(run).state == "running"


def test_another_coordinators_database_is_left_alone(tmp_path):
    with postgres_url() as url:
        create_store(tmp_path / "first", url)
        with pytest.raises(StoreError, match="not empty"):
            create_store(tmp_path / "second", url)
        with pytest.raises(StoreError, match="authentication failed") as refused:
            create_store(tmp_path / "second", url.replace(PASSWORD, f"{PASSWORD}2"))
    assert PASSWORD not in str(refused.value)
    assert not (tmp_path / "second").exists()


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql://me:x@{PASSWORD}@127.0.0.1/db",
        f"postgresql://me:{PASSWORD}/db",
        f"me:{PASSWORD}@127.0.0.1/db",
        f"mysql://me:{PASSWORD}@127.0.0.1/db",
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(tmp_path, url):
    with pytest.raises(StoreError, match="URL cannot be used") as refused:
        create_store(tmp_path, url)
    assert PASSWORD not in str(refused.value)
