"""What version 0.1.0 stored still opens. A failure is mended in the product, never in the files."""

import csv
import hashlib
import json

import pytest
from playwright.sync_api import expect

from dashboard.served import admitted, chromium, serving
from frozen.stored import BACKUP, COORDINATOR, INVITATION, RESULTS, SITE, client, library, server
from operations.programs import parse
from voicefed.federation.consent import Proposal
from voicefed.federation.wire import Invitation
from voicefed.study import read_study
from voicefed.training.resolution import resolve
from voicefed_client.enrolment import own_peer, read_membership
from voicefed_client.ledger import Ledger
from voicefed_client.masker import Pledges
from voicefed_client.rules import read_rules
from voicefed_dashboard.team import read_team
from voicefed_server.identity import read_identity
from voicefed_server.store import open_store

CHECKSUMS = "ae2af72b3ce4f4c739da6ab88dd49b4069b25795eb56ab6bd5627e0cd1600c7f"
STUDY_HASH = "ba347154f68645303bce070835256724256e21e031ae576d9712de0e2ac792ff"
RULES_HASH = "c60dd803c10e7325cc3423f5a0960bda5ec42f06d94dfdc24773a3508410e6b3"
LAST_AUDIT_HASH = "ff0cc3794d96e25e3a6232e6de9b73cee4cafaed4472b070dc359340cc8fedc8"
AUC = "0.621"


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_nothing_was_regenerated(kept):
    assert sha256(kept / "SHA256SUMS") == CHECKSUMS
    listed = dict(line.split()[::-1] for line in (kept / "SHA256SUMS").read_text().splitlines())
    found = {p.relative_to(kept).as_posix(): sha256(p) for p in kept.rglob("*") if p.is_file()}
    del found["SHA256SUMS"], found["README.md"]
    assert found == listed


@pytest.mark.parametrize("folder", [COORDINATOR, "restored"])
def test_the_coordinator_and_its_backup_list_and_export(kept, folder):
    if folder == "restored":
        assert "sites: north, south." in server(kept, "restore", kept / BACKUP, folder=folder)

    def rows(command):
        return [line.split() for line in server(kept, command, folder=folder).splitlines()[1:]]

    cancelled, finished = rows("runs")
    assert cancelled[:3] == ["2", "frozen", "cancelled"]
    assert finished[:3] + finished[5:7] == ["1", "frozen", "finished", "AUC", AUC]
    # A clock that is set before the files were made would find the sites online.
    states = {name: state.replace("online", "offline") for name, state, *_ in rows("sites")}
    assert states == {"east": "invited", "north": "offline", "south": "offline", "west": "revoked"}
    events = [row[1:3] for row in rows("audit")][:8]
    actions = [*["invited"] * 4, "launched", "launched", "cancelled", "revoked"]
    assert events == [["example", action] for action in actions]
    server(kept, "export", 1, "--out", kept / "out", folder=folder)
    for name in ("model.safetensors", "report.json", "model-card.md"):
        assert sha256(kept / "out" / name) == sha256(kept / RESULTS / name)
    assert read_identity(kept / folder).authority == read_membership(kept / SITE).authority


def test_the_study_resolves_to_the_settings_and_hash_that_sites_approved(kept):
    study, store = resolve(read_study(kept / "study.toml"), 3).study, open_store(kept / COORDINATOR)
    assert study.model_dump(mode="json") == store.settings(1)
    assert study.hash == store.report(1).study_hash == STUDY_HASH


def test_what_the_site_decided_on_keeps_its_hashes(kept):
    """Decisions and the count of automatic approvals are filed under them."""
    with Ledger(kept / SITE) as ledger:
        proposals = dict(map(tuple, ledger.sql("SELECT hash, json FROM proposals")))
    assert proposals
    assert [Proposal.model_validate_json(each).hash for each in proposals.values()] == [*proposals]
    assert read_rules(kept / SITE).approve.hash == RULES_HASH


def test_the_model_gives_the_stored_probability(kept):
    now = json.loads(library("predict", kept / RESULTS, kept / "voice.wav", "--json"))
    then = json.loads((kept / "prediction.json").read_text())
    assert now["p_pathological"] == pytest.approx(then["p_pathological"], abs=0.01)
    assert now.keys() >= then.keys()


def test_the_audit_log_verifies_and_grows(kept):
    assert LAST_AUDIT_HASH in client(kept, "audit")
    assert '"frozen"' in client(kept, "forget", "north-002", "--manifest", kept / "absent.csv")
    client(kept, "audit", "--expect", LAST_AUDIT_HASH, "--out", kept / "audit.csv")
    with (kept / "audit.csv").open(encoding="utf-8-sig") as file:
        *_, before, last = csv.DictReader(file)
    assert (before["event"], last["event"]) == ("forgot", "forgot")
    assert last["previous"] == f"sha256:{LAST_AUDIT_HASH}"


def test_the_site_keeps_its_key_studies_rules_and_pledges(kept):
    fingerprint, rules = own_peer(kept / SITE).fingerprint, read_rules(kept / SITE)
    shown = client(kept, "studies", "--all")
    assert "frozen" in shown
    assert fingerprint in shown
    assert rules.approve.sites["north"] == fingerprint.replace("-", "")
    assert (rules.approve.runs, rules.disclosure.hide_up_to) == (20, 8)
    (pledges,) = (kept / SITE / "pledges").iterdir()
    rounds = Pledges.model_validate_json(pledges.read_bytes()).rounds
    assert {tuple(sites) for sites in rounds.values()} == {("north", "south", "west")}


def test_the_invitation_and_settings_files_are_read(kept):
    invitation = Invitation.model_validate_json((kept / INVITATION).read_bytes())
    assert (invitation.site, invitation.address) == ("east", "127.0.0.1:9443")
    given = parse(["voicefed-server", "serve", "--config", kept / "settings.toml"])
    assert (str(given["folder"]), given["patience"]) == (str(kept / COORDINATOR), 120)
    (team := kept / "throwaway-team.toml").chmod(0o600)
    assert read_team(team).viewers == ("viewer@example.org",)


def test_the_dashboard_shows_the_run(kept):
    with (
        chromium() as browser,
        serving("voicefed_dashboard", "--dir", kept / COORDINATOR) as served,
        admitted(browser, served) as profile,
    ):
        (page := profile.new_page()).goto("/?run=1")
        expect(page.get_by_role("heading", name="Run 1: frozen")).to_be_visible()
        expect(page.get_by_text(AUC, exact=True).first).to_be_visible()
        expect(page.get_by_role("heading", name="AUC by site")).to_be_visible()
