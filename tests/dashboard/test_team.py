"""A team's dashboard in Chromium, behind a TLS proxy, with a mock identity provider."""

import secrets
import time
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
import pytest
import tomli_w
from playwright.sync_api import expect

from dashboard.identity_provider import CLIENT_ID, CLIENT_SECRET, Provider, Proxy, running
from dashboard.served import LAPTOP, download, enrol_site, press, row, serving, watched_tab
from voicefed.federation.wire import Address
from voicefed.study import Study
from voicefed_dashboard.access import RESTRICTED_TYPE
from voicefed_server.enrolment import set_up
from voicefed_server.identity import ServingCertificate, read_identity
from voicefed_server.store import open_store
from voicefed_server.store.runs import queue_run

COORDINATOR, VIEWER = "coordinator@example.org", "viewer@example.org"
GUARDED = ["/", "/launch", "/_stcore/metrics", "/_stcore/host-config", "/media/any.csv"]
OPENS = """() => new Promise(settle => {
    const socket = new WebSocket(`wss://${location.host}/_stcore/stream`);
    socket.onopen = () => settle(true);
    socket.onclose = () => settle(false);
})"""


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder, file = tmp_path_factory.mktemp("team"), tmp_path_factory.mktemp("team") / "team.toml"
    set_up(folder, Address("127.0.0.1", 9443))
    store = open_store(folder)
    for name in ("north", "south"):
        enrol_site(store, name)
    queue_run(store, Study(name="confidential"), ["north", "south"])
    tls = ServingCertificate(read_identity(folder), folder).context
    with running(Provider()) as provider, running(Proxy(tls)) as proxy:
        settings = {
            "address": proxy.address,
            "cookie_secret": secrets.token_urlsafe(),
            "coordinators": [COORDINATOR],
            "viewers": [VIEWER],
            "provider": {
                "metadata_url": f"{provider.address}/.well-known/openid-configuration",
                "client_id": CLIENT_ID,
                "client_secret": CLIENT_SECRET,
            },
        }
        file.touch(mode=0o600)
        file.write_text(tomli_w.dumps(settings))
        with serving("voicefed_dashboard", "--dir", folder, "--team", file) as served:
            process = served.process
            listening = next(line for line in process.stderr if "Listening on" in line)
            proxy.behind = int(listening.rpartition(":")[2])
            yield SimpleNamespace(address=proxy.address, provider=provider, store=store)
            ends = psutil.Process(process.pid).net_connections()
            assert {end.ip for one in ends for end in (one.laddr, one.raddr) if end} == {
                "127.0.0.1"
            }


@pytest.fixture
def sign_in(browser, team):
    @contextmanager
    def signed_in(email, path="/", **claims):
        team.provider.claims = {"email": email, "email_verified": True} | claims
        options = {"viewport": LAPTOP, "base_url": team.address, "ignore_https_errors": True}
        with (
            browser.new_context(**options) as context,
            watched_tab(context, team.address, team.provider.address) as page,
        ):
            assert page.goto(path).status == 403
            with page.expect_navigation():
                page.get_by_role("link", name="Sign in").click()
            yield page

    return signed_in


def assert_shut_out(page, headline):
    expect(page.get_by_role("heading", name=headline)).to_be_visible()
    assert "confidential" not in page.content()
    assert {page.request.get(path).status for path in GUARDED} == {403}
    assert page.request.put("/_stcore/upload_file/any/file").status == 403
    assert not page.evaluate(OPENS)
    assert page.request.get("/healthz").text() == "ok\n"


@pytest.mark.parametrize(
    ("email", "claims", "headline"),
    [
        ("<b>stranger</b>@example.org", {}, "Your account has no role here"),
        (COORDINATOR, {"email_verified": False}, "Your account has no role here"),
        (COORDINATOR, {"iat": int(time.time()) - 13 * 3600}, "Please sign in"),
    ],
)
def test_without_a_role_or_a_fresh_login_nothing_shows(sign_in, email, claims, headline):
    with sign_in(email, **claims) as page:
        assert_shut_out(page, headline)
        assert (f"signed in as {email}." in page.inner_text("main")) == ("no role" in headline)


def test_a_coordinator_launches_and_invites_and_a_viewer_cannot(sign_in, team):
    with sign_in(COORDINATOR.upper(), "/launch") as page:
        assert all(cookie["secure"] for cookie in page.context.cookies())
        assert page.evaluate(OPENS)
        page.get_by_text("File", exact=True).click()
        study = {"name": "study.toml", "mimeType": "text/plain", "buffer": b'name = "sent"'}
        page.locator("input[type=file]").set_input_files(study)
        press(page, "Launch")
        expect(page.get_by_text("Run 2 is launched.")).to_be_visible()
        page.get_by_role("link", name="Audit").click()
        expect(row(page, "Audit", "run 2 (sent)")).to_contain_text(f"{COORDINATOR}launched")
        audit = download(page, "Save as CSV")
        assert f',{COORDINATOR},launched,"run 2 (sent)' in audit.path().read_text()
        assert page.request.get(audit.url).headers["content-type"] == RESTRICTED_TYPE

        page.get_by_role("link", name="Sites").click()
        page.get_by_label("Site name").fill("west")
        press(page, "Invite")
        invitation, events = download(page, "Download invitation").url, team.store.events()
        assert (events[-1].actor, events[-1].action) == (COORDINATOR, "invited")

        with sign_in(VIEWER, "/?run=1") as viewer:
            expect(viewer.get_by_role("heading", level=1)).to_contain_text("confidential")
            expect(row(viewer, "Awaited sites", "north")).to_be_visible()
            viewer.get_by_role("link", name="Account").hover()
            expect(viewer.get_by_role("button", name="Cancel run")).to_have_count(0)
            expect(viewer.get_by_role("link", name="Launch")).to_have_count(0)
            viewer.get_by_role("link", name="Sites").click()
            expect(row(viewer, "Sites", "west")).to_contain_text("Invitation open")
            expect(viewer.get_by_test_id("stForm")).to_have_count(0)
            for path in ("/launch", "/audit"):
                viewer.goto(path)
                expect(viewer.get_by_text("Only a coordinator can do this")).to_be_visible()
                expect(viewer.get_by_test_id("stMain").get_by_role("button")).to_have_count(0)
            refused = viewer.request.put("/_stcore/upload_file/any/file")
            assert refused.text() == "Only a coordinator can do this.\n"
            assert viewer.request.get(invitation).status == 403

        fetched = page.request.get(invitation)
        assert (fetched.json()["site"], fetched.headers["cache-control"]) == ("west", "no-store")
        assert team.store.events() == events


def test_signing_out_ends_the_login_in_open_tabs_and_for_a_copy_of_its_cookie(sign_in):
    with sign_in(VIEWER, "/account") as page:
        expect(page.get_by_text(f"Signed in as {VIEWER}, a viewer.")).to_be_visible()
        cookies, other = page.context.cookies(), page.context.new_page()
        with other.expect_websocket() as opened:
            other.goto("/runs")
        expect(row(other, "Runs", "confidential")).to_be_visible()
        with opened.value.expect_event("close"):
            page.get_by_role("link", name="Sign out").click()
        page.context.add_cookies(cookies)
        assert_shut_out(page, "Please sign in")
