"""Backups of either database. `test_commands` has sites carry on with a restored coordinator."""

import threading
from contextlib import nullcontext

import pytest
from sqlalchemy import event, select

from coordinator.databases import PASSWORD, postgres_url
from dashboard.served import enrol_site, spend
from voicefed.errors import VoicefedError
from voicefed.federation.wire import Address
from voicefed.study import Study
from voicefed_server import backups
from voicefed_server.enrolment import invitation_for, set_up
from voicefed_server.identity import read_identity
from voicefed_server.store import open_store, tables
from voicefed_server.store.runs import cancel_run, queue_run
from voicefed_server.store.sites import revoke_site

KINDS = pytest.mark.parametrize("kind", [nullcontext, postgres_url], ids=["sqlite", "postgres"])
SITES = ["north", "south"]


def coordinator(folder, url=None):
    set_up(folder, Address("127.0.0.1", 9443), url)
    store = open_store(folder)
    for name in (*SITES, "west"):
        enrol_site(store, name)
    revoke_site(store, "west")
    cancel_run(store, queue_run(store, Study(name="Kehlkopf ü"), SITES))
    return store


def rows(store):
    with store.database.transaction() as sql:
        return {
            table.name: sql.execute(select(table).order_by(*table.primary_key)).all()
            for table in tables.metadata.sorted_tables
        }


@pytest.fixture
def backup(tmp_path):
    coordinator(tmp_path / "old")
    backups.back_up(tmp_path / "old", tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


@KINDS
@pytest.mark.parametrize("other", [nullcontext, postgres_url], ids=["sqlite", "postgres"])
def test_either_kind_restores_to_either_kind(tmp_path, kind, other):
    with kind() as url, other() as new_url:
        old = coordinator(tmp_path / "old", url)
        backups.back_up(tmp_path / "old", file := tmp_path / "backup.zip")
        assert backups.restore(file, tmp_path / "new", new_url).sites == SITES
        new = open_store(tmp_path / "new")
        before, after = rows(old), rows(new)
        assert after["events"].pop().action == "restored"
        assert [site.public_key for site in after.pop("sites")] == [
            site.public_key for site in before.pop("sites")
        ]
        assert after == before
        assert [queue_run(new, Study(), SITES) for _ in range(2)] == [1002, 1003]
    assert read_identity(tmp_path / "new") == read_identity(tmp_path / "old")
    assert PASSWORD.encode() not in file.read_bytes()
    assert [path.stat().st_mode & 0o077 for path in (file, tmp_path / "new")] == [0, 0]
    assert not [*tmp_path.glob("*/.partial*")]


@KINDS
def test_a_backup_is_of_one_moment_whatever_is_written_meanwhile(tmp_path, kind, monkeypatch):
    with kind() as url:
        writer, reader = coordinator(tmp_path / "old", url), open_store(tmp_path / "old")

        @event.listens_for(reader.database.engine, "after_cursor_execute")
        def launch_after_each_read(connection, cursor, statement, *_):
            if statement.startswith("SELECT"):
                thread = threading.Thread(target=queue_run, args=(writer, Study(), SITES))
                thread.start()
                thread.join()

        with monkeypatch.context() as patch:
            patch.setattr(backups, "open_store", lambda _: reader)
            backups.back_up(tmp_path / "old", tmp_path / "backup.zip")
        assert len(writer.runs()) > len(tables.metadata.tables)
    backups.restore(tmp_path / "backup.zip", tmp_path / "new")
    kept = rows(open_store(tmp_path / "new"))
    launches = [each for each in kept["events"] if each.action == "launched"]
    assert len(kept["runs"]) == len(launches) == len(kept["run_sites"]) / 2 <= 2


def test_open_runs_and_invitations_do_not_come_back(tmp_path):
    old = coordinator(tmp_path / "old")
    run, invitation = queue_run(old, Study(), SITES), invitation_for(old, "east")
    backups.back_up(tmp_path / "old", tmp_path / "backup.zip")
    assert spend(old, invitation)
    backups.restore(tmp_path / "backup.zip", tmp_path / "new")
    new = open_store(tmp_path / "new")
    assert (old.run(run).state, new.run(run).state) == ("queued", "interrupted")
    assert spend(new, invitation) is None


def test_nothing_is_overwritten(backup, tmp_path):
    content, before = backup.read_bytes(), rows(open_store(tmp_path / "old"))
    with pytest.raises(VoicefedError, match="a backup replaces nothing"):
        backups.back_up(tmp_path / "old", backup)
    with pytest.raises(VoicefedError, match="a restore replaces nothing"):
        backups.restore(backup, tmp_path / "old")
    assert (backup.read_bytes(), rows(open_store(tmp_path / "old"))) == (content, before)


def test_a_database_in_use_is_left_as_it_is(backup, tmp_path):
    with postgres_url() as url:
        other = coordinator(tmp_path / "other", url)
        before = rows(other)
        with pytest.raises(VoicefedError, match="is not empty"):
            backups.restore(backup, tmp_path / "new", url)
        assert rows(other) == before


@pytest.mark.parametrize("damage", ["cut short", "flipped", "empty"])
def test_a_damaged_backup_is_refused_and_leaves_nothing(backup, tmp_path, damage):
    content = bytearray(backup.read_bytes())
    content[len(content) // 2] ^= damage == "flipped"
    backup.write_bytes(content[: {"cut short": -100, "empty": 0}.get(damage)])
    with pytest.raises(VoicefedError, match="not a whole backup"):
        backups.restore(backup, tmp_path / "new")
    assert not any((tmp_path / "new").iterdir())


@KINDS
def test_an_interrupted_backup_or_restore_can_be_repeated(backup, tmp_path, kind, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with kind() as url:
        with monkeypatch.context() as patch:
            patch.setattr(backups, "copy_rows", interrupt)
            with pytest.raises(KeyboardInterrupt):
                backups.back_up(tmp_path / "old", tmp_path / "second.zip")
            with pytest.raises(KeyboardInterrupt):
                backups.restore(backup, tmp_path / "new", url)
        backups.back_up(tmp_path / "old", tmp_path / "second.zip")
        assert backups.restore(tmp_path / "second.zip", tmp_path / "new", url).sites == SITES
