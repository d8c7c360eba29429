"""A file of the next format is refused with the advice to upgrade, and is left as it is."""

import re
import sqlite3
import zipfile
from contextlib import closing

import pytest

from frozen.stored import BACKUP, COORDINATOR, INVITATION, RESULTS, SITE, client, library, server
from operations.programs import parse
from voicefed.errors import VoicefedError
from voicefed.study import read_study
from voicefed_client import audit
from voicefed_client.enrolment import read_membership
from voicefed_client.ledger import Ledger
from voicefed_dashboard.team import read_team
from voicefed_server.store import open_store


def refused():
    return pytest.raises(VoicefedError, match=r"\nUpgrade voicefed\.$")


def newer(content):
    changed, count = re.subn(rb'(format\\?"? ?[:=] ?)1', rb"\g<1>2", content, count=1)
    assert count
    return changed


def execute(database, statement, *values):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(statement, values).fetchall()


READERS = {
    f"{COORDINATOR}/identity.json": lambda kept, _: server(kept, "backup", kept / "new.zip"),
    f"{SITE}/membership.json": lambda _, file: read_membership(file.parent),
    f"{SITE}/rules.toml": lambda kept, _: client(kept, "studies"),
    f"{RESULTS}/model.safetensors": lambda kept, file: library("predict", file, kept / "voice.wav"),
    INVITATION: lambda kept, file: client(kept, "enroll", file),
    "study.toml": lambda _, file: read_study(file),
    "settings.toml": lambda _, file: parse(["voicefed-server", "runs", "--config", file]),
    "throwaway-team.toml": lambda _, file: read_team(file),
}


@pytest.mark.parametrize("name", READERS)
def test_a_file(kept, name):
    (file := kept / name).write_bytes(content := newer(file.read_bytes()))
    file.chmod(0o600)
    with refused():
        READERS[name](kept, file)
    assert file.read_bytes() == content


def test_a_backup(kept):
    with zipfile.ZipFile(kept / BACKUP) as old, zipfile.ZipFile(kept / "new.zip", "w") as new:
        new.writestr("backup.json", newer(old.read("backup.json")))
    with refused():
        server(kept, "restore", kept / "new.zip", folder="restored")
    assert not any((kept / "restored").iterdir())


def test_a_report_and_a_database(kept):
    database = kept / COORDINATOR / "coordinator.db"
    ((report,),) = execute(database, "SELECT CAST(report AS BLOB) FROM model_versions")
    execute(database, "UPDATE model_versions SET report = ?", newer(report))
    with refused():
        open_store(kept / COORDINATOR).report(1)
    execute(database, "UPDATE alembic_version SET version_num = '9999'")
    with refused():
        server(kept, "runs")


def test_a_ledger(kept):
    execute(kept / SITE / "ledger.sqlite", "PRAGMA user_version = 2")
    with refused():
        client(kept, "studies")


def test_an_audit_log(kept, monkeypatch):
    with Ledger(kept / SITE) as ledger, monkeypatch.context() as patch:
        patch.setattr(audit, "FORMAT", 2)
        audit.append(ledger, "started")
    with refused():
        client(kept, "audit")
