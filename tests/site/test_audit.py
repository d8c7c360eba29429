import csv
import hashlib
import json
import subprocess
import sys

import pytest

from federation.federation_rig import eventually, refusal, succeed
from voicefed.errors import FederationError
from voicefed_client import audit
from voicefed_client.ledger import Ledger

WRITER = """
import pathlib, sys
from voicefed_client import audit, ledger
book = ledger.Ledger(pathlib.Path(sys.argv[1]))
for _ in range(int(sys.argv[2])):
    audit.append(book, "sent", "x" * 9000)
"""


@pytest.fixture
def ledger(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "site.key").touch()
    with Ledger(tmp_path / "site") as ledger:
        for number in range(5):
            audit.append(ledger, "sent", f"=entry {number}", payload=b"abc")
        yield ledger


@pytest.fixture
def file(ledger):
    return ledger.folder / "audit.jsonl"


def test_the_export_can_be_verified_without_voicefed_and_stays_text(ledger, tmp_path):
    printed = succeed("client", "audit", "--dir", ledger.folder, "--out", tmp_path / "log.jsonl")
    previous = "0" * 64
    for line in (tmp_path / "log.jsonl").read_bytes().splitlines(keepends=True):
        assert json.loads(line)["previous"] == previous
        previous = hashlib.sha256(line).hexdigest()
    assert f"Entries: 5. Last hash: {previous}" in printed
    audit.export(ledger, tmp_path / "log.csv", audit.verify(ledger))
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text("utf-8-sig").splitlines()))
    assert [row["detail"] for row in rows] == [f"'=entry {number}" for number in range(5)]
    assert rows[0]["sha256"] == f"sha256:{hashlib.sha256(b'abc').hexdigest()}"
    with pytest.raises(FederationError, match="site's own files"):
        audit.export(ledger, ledger.folder / "site.key", audit.verify(ledger))


@pytest.mark.parametrize(
    "edit",
    [
        lambda lines: [lines[0].replace(b"entry", b"Entry"), *lines[1:]],
        lambda lines: [*lines[:-1], lines[-1].replace(b"entry", b"longer entry")],
        lambda lines: [*lines[:-1], lines[-1][:-9]],
        lambda lines: lines[:2] + lines[3:],
        lambda lines: [lines[1], lines[0], *lines[2:]],
        lambda lines: lines[1:],
        lambda lines: lines[:-1],
        lambda lines: [],
    ],
)
def test_an_edit_shows_and_later_entries_do_not_cover_it(ledger, file, edit):
    file.write_bytes(b"".join(edit(file.read_bytes().splitlines(keepends=True))))
    for _ in range(3):
        with pytest.raises(FederationError, match="not intact"):
            audit.verify(ledger)
        audit.append(ledger, "sent")


def test_a_hash_kept_elsewhere_shows_a_log_that_was_written_anew(ledger, file):
    kept = audit.verify(ledger).hash
    audit.append(ledger, "sent")
    assert audit.verify(ledger, kept).entries == 6
    file.unlink()
    ledger.set("audit", None)
    audit.append(ledger, "sent")
    assert "expected hash" in refusal("client", "audit", "--dir", ledger.folder, "--expect", kept)


@pytest.mark.parametrize(("lost", "entries"), [(0, 6), (1, 5), (90, 5)])
def test_a_write_that_was_cut_short_is_no_damage(ledger, file, lost, entries):
    recorded = ledger.setting("audit")
    audit.append(ledger, "sent")
    ledger.set("audit", recorded)
    file.write_bytes(file.read_bytes()[: -lost or None])
    assert audit.verify(ledger).entries == entries
    audit.append(ledger, "sent")
    assert audit.verify(ledger).entries == entries + 1


def test_commits_are_synced_again_after_one_that_was_not_even_if_it_failed(ledger):
    with pytest.raises(ZeroDivisionError), ledger.unsynced_transaction():
        ledger.set("share", str(1 / 0))
    assert ledger.value("PRAGMA synchronous") == 2  # FULL


def test_two_writers_and_kills_leave_one_chain(ledger):
    def writer(count):
        return subprocess.Popen([sys.executable, "-c", WRITER, ledger.folder, str(count)])

    assert [each.wait() for each in [writer(100), writer(100)]] == [0, 0]
    assert audit.verify(ledger).entries == 205
    for _ in range(3):
        goal, process = audit.verify(ledger).entries + 5, writer(10**4)
        try:
            eventually(lambda goal=goal: audit.verify(ledger).entries > goal)
        finally:
            process.kill()
            process.wait()
    entries = audit.verify(ledger).entries
    audit.append(ledger, "sent")
    assert audit.verify(ledger).entries == entries + 1
