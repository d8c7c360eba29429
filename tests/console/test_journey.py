"""A coordinator, two sites, the dashboard and a console as real processes, driven in Chromium."""

import io
import json
import shutil
import zipfile
from contextlib import suppress

import pytest
from playwright.sync_api import expect

import voicefed
from console.console_rig import odds, outcome, upload
from coordinator.deployment import deploy
from dashboard.served import admitted, go, press, row, saved, saved_rows, serving, watched_tab
from dashboard.test_pages import assert_matrix, written
from federation.federation_rig import eventually
from voicefed.results import MODEL, REPORT
from voicefed.study import read_study
from voicefed.units import LABELS
from voicefed_client import audit, forgetting
from voicefed_client.ledger import Ledger

NAME = "<b>x</b> **y** www.example.org"


@pytest.fixture(scope="module")
def deployment(browser, tmp_path_factory):
    with deploy(tmp_path_factory.mktemp("deployment")) as deployment:
        yield deployment


@pytest.fixture(scope="module")
def north(deployment):
    return deployment.root / "north"


@pytest.fixture(scope="module")
def console(browser, north):
    with (
        serving("voicefed_client", "console", f"--dir={north}") as served,
        admitted(browser, served) as profile,
        watched_tab(profile, served.address) as page,
    ):
        page.goto("/")
        yield page


@pytest.fixture
def delivered(deployment, north):
    """The journey's run, or another if that test is left out."""
    if not deployment.store.runs():
        deployment.approve(deployment.launch())
    eventually(lambda: (north / "results/run-1" / MODEL).exists())


def approve(card):
    button = card.get_by_role("button", name="Approve", exact=True)
    expect(button).to_be_disabled()
    for _ in range(3):  # a card that is redrawn just then can lose the tick
        card.get_by_text("I have read this").click()
        with suppress(AssertionError):
            expect(button).to_be_enabled(timeout=10_000)
            break
    press(card, "Approve")
    expect(card.locator(".vf-tag")).to_have_text("Approved")


def test_from_a_launch_to_a_screened_voice(browser, deployment, north, console):
    go(console, "Studies")
    expect(console.get_by_text("No study is on offer.")).to_be_visible()
    with (
        serving("voicefed_dashboard", f"--dir={deployment.folder}") as served,
        admitted(browser, served) as profile,
        watched_tab(profile, served.address) as dashboard,
    ):
        dashboard.goto("/launch")
        dashboard.get_by_text("File", exact=True).click()
        dashboard.locator("input[type=file]").set_input_files(deployment.study)
        expect(dashboard.get_by_text("Ready: quick.")).to_be_visible()
        press(dashboard, "Launch")
        go(dashboard, "Follow run 1")

        deployment.approve(1, ["south"])
        expect(console.get_by_text("Awaiting your decision")).to_be_visible()
        printed = deployment.client("north", "studies")
        assert console.inner_text(".vf-terms").split() == printed.split()
        assert not deployment.store.run(1).ended
        approve(console)

        dashboard.get_by_role("tab", name="Confusion").click(timeout=300_000)
        eventually(lambda: (north / "results/run-1" / REPORT).exists())
        report = json.loads((north / "results/run-1" / REPORT).read_text())
        assert any(map(any, report["screening"]["confusion"]))
        assert_matrix(dashboard, "screening", list(LABELS), written(report["screening"]))
        diagnosis = report["diagnosis"]
        assert_matrix(dashboard, "diagnosis", diagnosis["classes"], written(diagnosis))

        dashboard.get_by_role("tab", name="Export").click()
        assert json.loads(saved(dashboard, "Figures as JSON")) == report
        tables = zipfile.ZipFile(io.BytesIO(saved(dashboard, "All tables")))
        assert "screening-confusion.csv" in tables.namelist()
        model = saved(dashboard, "Model")

    with Ledger(north) as ledger:
        eventually(lambda: ledger.value("SELECT results FROM runs"))
    assert model == (north / "results/run-1" / MODEL).read_bytes()
    stranger = voicefed.read_manifest(deployment.manifests["south"]).recordings[0]
    delivered = voicefed.Model.load(north / "results/run-1")
    (expected,) = voicefed.predict(delivered, stranger.path, task=stranger.task)
    go(console, "Screen")
    upload(console, stranger.task, stranger.path)
    expect(outcome(console, f"Sounds {expected.label}")).to_contain_text(
        odds(expected.p_pathological)
    )


def test_a_study_is_rejected_approved_and_withdrawn(deployment, north, console, delivered):
    def last(event):
        with Ledger(north) as ledger:
            entries = audit.entries(ledger, 0, audit.verify(ledger).entries)
            return [entry for entry in entries if entry["event"] == event][-1]

    study = deployment.root / "named.toml"
    study.write_text(deployment.study.read_text().replace('"quick"', f'"{NAME}"'))
    assert read_study(study).name == NAME
    offer = deployment.offered(deployment.launch(study), "north")
    go(console, "Studies")
    card = console.locator(f".st-key-study-{offer[:12]}")
    expect(card).to_contain_text(NAME)
    console.get_by_text("Include past studies").click()
    expect(console.locator(".vf-terms")).to_have_count(2)  # the past one moves the other's buttons

    console.get_by_role("button", name="Reject").click()
    press(console, "Yes, reject")
    expect(card.locator(".vf-tag")).to_have_text("Rejected")
    assert last("rejected")["study"] == offer

    card.get_by_text("Approve anew").click()
    card.get_by_label("Runs").fill("3")
    approve(card)
    assert "runs: 3;" in last("approved")["detail"]

    card.get_by_role("button", name="Withdraw").click()
    press(console, "Yes, withdraw")
    expect(card.locator(".vf-tag")).to_have_text("Withdrawn")
    assert last("withdrawn")["study"] == offer


def test_the_map_leaves_out_a_forgotten_speaker(deployment, north, console, delivered):
    recordings = voicefed.read_manifest(deployment.manifests["north"]).recordings
    speaker, points = recordings[0].speaker_id, console.locator(".mark-symbol.role-mark path")
    own = console.locator(f'.role-mark path[aria-label*="Speaker: {speaker};"]')
    go(console, "Map")
    press(console, "Draw the map")
    expect(points).to_have_count(len(recordings))
    expect(own).to_have_count(2)

    with Ledger(north) as ledger:
        forgetting.forget(ledger, speaker)
        go(console, "Map")
        expect(points).to_have_count(0)
        press(console, "Draw the map")
        expect(points).to_have_count(len(recordings) - 2)
        expect(own).to_have_count(0)
        assert forgetting.purge(ledger) == 0


def test_the_data_check_reads_the_manifest_of_run(deployment, console, delivered):
    lost = voicefed.read_manifest(deployment.manifests["north"]).recordings[-1]
    aside = shutil.move(lost.path, deployment.root)
    go(console, "Data check")
    press(console, "Check the data")
    expect(console.get_by_text("Training cannot start")).to_be_visible()
    expect(row(console, "Problems", "missing file")).to_contain_text(f"error{lost.row}")

    shutil.move(aside, lost.path)
    press(console, "Check the data")
    expect(console.get_by_text("Ready for training.")).to_be_visible()
    expect(console.locator(".vf-card", has_text="Speakers")).to_have_text("Speakers40")


def test_the_audit_log_is_verified_paged_and_exported(deployment, north, console, delivered):
    deployment.kill("north")  # so that the log stands still
    log = (north / "audit.jsonl").read_bytes()
    count = log.count(b"\n")
    numbers = console.locator(".vf-table td:first-child")
    go(console, "Audit log")
    expect(console.get_by_text(f"The audit log is intact. Entries: {count}.")).to_be_visible()
    expect(numbers).to_have_text([str(count - place) for place in range(20)])
    console.get_by_role("button", name="Next page").click()
    expect(numbers).to_have_text([str(number) for number in range(count - 20, 0, -1)][:20])
    assert saved(console, "Save as JSONL") == log
    rows = saved_rows(console)
    assert [int(each["number"]) for each in rows] == list(range(1, count + 1))

    earlier = json.loads(log.splitlines()[5])["previous"]
    for typed, answer in [
        (f" sha256:{earlier.upper()} ", "intact, and holds your hash."),
        (earlier[:-1], "That is not a whole hash."),
        (earlier[::-1], "no entry has the expected hash"),
    ]:
        console.get_by_role("textbox").fill(typed)
        console.keyboard.press("Enter")
        expect(console.get_by_text(answer)).to_be_visible()
        expect(console.get_by_text("cannot be trusted")).to_have_count(int("no entry" in answer))

    (north / "audit.jsonl").write_bytes(log.replace(b'"approved"', b'"rejected"', 1))
    console.reload()
    expect(console.get_by_text("The log cannot be trusted.")).to_be_visible()
    expect(numbers).to_have_count(0)
