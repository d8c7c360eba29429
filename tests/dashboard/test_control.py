"""Launching, following and cancelling runs, and inviting and revoking sites, by the secret link."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from dashboard.served import download, enrol_site, press, row, saved_rows, spend, watched_tab
from voicefed.federation.consent import Peer
from voicefed.federation.service import IDENTITY_FILE
from voicefed.federation.wire import Address, Invitation
from voicefed.progress import Progress
from voicefed.study import Study, parse_study
from voicefed.terminal import user_name
from voicefed_dashboard.status import time_text
from voicefed_server.identity import create_identity
from voicefed_server.launching import TWO_SITES
from voicefed_server.store.offers import unoffered_studies
from voicefed_server.store.runs import cancel_run, queue_run, start_next_run

MARKED_UP = "**a** :red[b] <img src=/x>"


@pytest.fixture(scope="module")
def keys(dashboard):
    create_identity(dashboard.store.database.folder, Address("127.0.0.1", 9443))
    versions = {"north": None, "south_1_a": "0.0.1"}
    return {name: enrol_site(dashboard.store, name, version) for name, version in versions.items()}


def upload(page, text):
    file = {"name": f"{MARKED_UP}.toml", "mimeType": "text/plain", "buffer": text.encode()}
    page.locator("input[type=file]").set_input_files(file)


def test_without_the_secret_a_browser_shows_nothing(browser, dashboard):
    with watched_tab(browser.new_context(), dashboard.address) as page:
        for path in ("", "launch", "sites?token=wrong"):
            assert page.goto(dashboard.address + path).status == 403
            assert page.inner_text("body").startswith("This page needs its secret.")
        assert page.request.get(f"{dashboard.address}healthz").text() == "ok\n"


def test_a_simulations_folder_offers_no_launch(page, dashboard, keys):
    identity = dashboard.store.database.folder / IDENTITY_FILE
    aside = identity.rename(identity.with_suffix(".aside"))
    try:
        page.goto("/launch")
        expect(page.get_by_text("This folder only holds results.")).to_be_visible()
    finally:
        aside.rename(identity)


def test_a_study_is_launched_from_the_form_and_from_a_file(page, dashboard, keys):
    store, launch = dashboard.store, page.get_by_role("button", name="Launch", exact=True)
    page.goto("/launch")
    expect(page.get_by_text(TWO_SITES)).to_be_visible()
    page.get_by_label("Study name").fill(MARKED_UP)
    page.get_by_label("Diagnoses, one per line").fill("Paresis\n\n nodules \n")
    page.get_by_label("Youngest age").fill("40")
    page.get_by_label("Oldest age").fill("30")
    page.keyboard.press("Enter")
    expect(page.get_by_text("min_age is above max_age")).to_be_visible()
    expect(launch).to_be_disabled()
    page.get_by_label("Oldest age").fill("70")
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"Ready: {MARKED_UP}.")).to_be_visible()
    expect(page.get_by_text("Screens, then names “paresis” or “nodules”.")).to_be_visible()
    launch.dblclick()
    expect(page.get_by_text("Run 1 is launched.")).to_be_visible()
    expect(page.get_by_text(TWO_SITES)).to_have_count(1)
    ages = {"min_age": 40, "max_age": 70}
    typed = {"name": MARKED_UP, "classes": ["paresis", "nodules"], "inclusion": ages}
    assert unoffered_studies(store) == {1: parse_study(typed)}

    press(page, "Launch another study")
    page.get_by_text("File", exact=True).click()
    for text, refusal in [
        ("start_from = 'model.safetensors'", "cannot name a file on the coordinator"),
        ("[training]\nquorum = 3", "The study's quorum is 3, and this run has 2 sites."),
    ]:
        upload(page, text)
        expect(page.get_by_text(refusal)).to_be_visible()
        expect(launch).to_be_disabled()
    upload(page, 'preset = "voicelens"')
    launch.click()
    expect(page.get_by_text("Run 2 is launched.")).to_be_visible()
    assert unoffered_studies(store)[2] == parse_study({"preset": "voicelens"})
    assert [event.actor for event in store.events()[-2:]] == [user_name()] * 2
    for run in (1, 2):
        cancel_run(store, run)


def test_a_run_says_whom_it_awaits_and_how_long_is_left_and_is_cancelled(page, dashboard, keys):
    store = dashboard.store
    run = queue_run(store, Study(name="followed"), list(keys))
    deadline = time_text(store.run(run).deadline)
    page.goto("/runs")
    expect(row(page, "Runs", "followed")).to_contain_text(
        f"Waiting for north (offline), south_1_a (other version)Until {deadline}"
    )
    page.get_by_role("link", name=f"Run {run}", exact=True).click()
    expect(row(page, "Awaited sites", "north")).to_contain_text("Offline")
    expect(row(page, "Awaited sites", "south_1_a")).to_contain_text("Runs another version")
    expect(page.get_by_text(deadline)).to_be_visible()

    page.get_by_role("button", name="Cancel run").click()
    record = start_next_run(store)
    for number in (1, 2):
        record.add_round(number, "head_gradient", datetime.now(UTC) - timedelta(seconds=1), keys)
    record.observe(Progress(stage="Convex heads", done=1, total=200))
    expect(page.get_by_text("usually stops long before its step limit")).to_be_visible()
    assert not store.run(run).ended
    press(page, "Yes, cancel this run")
    expect(page.get_by_text(f"{user_name()} cancelled it.")).to_be_visible()
    assert store.run(run).state == "cancelled"


def test_a_site_is_invited_by_a_download_and_revoked_once_confirmed(page, dashboard, keys):
    store = dashboard.store
    run = queue_run(store, Study(), list(keys))
    page.goto("/sites")
    fingerprint = Peer(name="north", public_key=keys["north"]).fingerprint
    expect(row(page, "Sites", "north")).to_have_text(
        f"northofflineNever{fingerprint}Run {run} not approved yet"
    )
    expect(row(page, "Sites", "south_1_a")).to_contain_text("0.0.1It must install")

    for name, answer in [("north", "already enrolled"), ("west", "invitation for west is ready")]:
        page.get_by_label("Site name").fill(name)
        press(page, "Invite")
        expect(page.get_by_text(answer)).to_be_visible()
    file = download(page, "Download invitation")
    assert file.suggested_filename == "west.invitation"
    invitation = file.path().read_bytes()
    secret = Invitation.model_validate_json(invitation).secret.encode()
    assert not any(secret in file.read_bytes() for file in store.database.folder.iterdir())
    assert spend(store, invitation)

    for confirmed, answer in [(False, "tick the box"), (True, "Revoked west.")]:
        assert store.sites()[-1].state == "offline"
        page.get_by_role("combobox", name="Site to revoke").click()
        page.get_by_role("option", name="west").click()
        if confirmed:
            page.get_by_text("I understand that this cannot be undone").click()
        press(page, "Revoke")
        expect(page.get_by_text(answer)).to_be_visible()
    expect(row(page, "Sites", "west")).to_contain_text("revoked")
    north, _, west = saved_rows(page)
    assert (north["Site"], north["Key fingerprint"]) == ("north", fingerprint)
    assert (west["State"], west["Key fingerprint"]) == ("revoked", "")


def test_a_long_list_of_runs_has_pages_with_the_open_ones_first(page, dashboard, keys):
    store = dashboard.store
    queue_run(store, Study(name="many, open"), list(keys))
    for number in range(25):
        cancel_run(store, queue_run(store, Study(name=f"many {number}"), list(keys)))
    page.goto("/runs")
    page.get_by_label("Find a study").fill("MANY")
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 to 20 of 26")).to_be_visible()
    expect(row(page, "Runs", "many").first).to_contain_text("many, open")
    page.get_by_role("button", name="Next page").click()
    expect(row(page, "Runs", "many")).to_have_count(6)
    expect(row(page, "Runs", "many").last).to_contain_text("many 0")
    queue_run(store, Study(name="=1+1"), list(keys))
    listed = saved_rows(page)
    assert [each["Run"] for each in listed] == [str(run.id) for run in store.runs()]
    assert [(each["Study"], each["State"]) for each in listed[:2]] == [
        ("'=1+1", "queued"),
        ("many 24", "cancelled"),
    ]
