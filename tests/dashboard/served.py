"""The real command, tabs that keep to their hosts, and sites to show."""

import csv
import io
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from playwright.sync_api import expect, sync_playwright

from federation.federation_rig import environment
from voicefed.federation.consent import SiteStatus
from voicefed.federation.wire import VERSION, Enrolment, Invitation
from voicefed_server.enrolment import accept_enrolment, invitation_for
from voicefed_server.store.offers import note_status

LAPTOP = {"width": 1366, "height": 768}
USUAL = re.compile("Starting|Listening on|Stopped")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@dataclass
class Served:
    process: subprocess.Popen
    link: str

    @property
    def address(self):
        return self.link.partition("?")[0]


@contextmanager
def serving(*arguments, **settings):
    """A dashboard or a console. Ctrl-C must end it cleanly, with nothing unusual in its log."""
    command = [sys.executable, "-m", *map(str, arguments), "--port=0", "--no-open"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, env=environment(**settings), **pipes) as process:
        try:
            yield Served(process, process.stdout.readline().split()[-1])
            process.send_signal(signal.SIGINT)
            rest, errors = process.communicate(timeout=60)
            unusual = [line for line in errors.splitlines() if not USUAL.search(line)]
            assert (process.returncode, rest, unusual) == (0, "", []), errors
        finally:
            process.kill()


@contextmanager
def chromium(*options):
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH")
    expect.set_options(timeout=60_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=[*QUIET, *options]) as browser,
    ):
        yield browser


@contextmanager
def admitted(browser, served):
    """A browser profile that has followed the link. Its tabs share Streamlit's compiled script."""
    with browser.new_context(viewport=LAPTOP, base_url=served.address) as context:
        context.set_default_timeout(120_000)
        assert context.request.get(served.link).ok
        yield context


@contextmanager
def watched_tab(context, *addresses):
    """A tab that fails its test if it asks another host for anything, or a script breaks."""
    page = context.new_page()
    asked, broken = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("websocket", lambda socket: asked.append(socket.url))
    page.on("pageerror", lambda error: broken.append(error))
    page.on("console", lambda line: "TypeError" in line.text and broken.append(line.text))
    yield page
    page.close()
    remote = (url.removeprefix("blob:") for url in asked if not url.startswith("data:"))
    assert {urlsplit(url).netloc for url in remote} == {urlsplit(url).netloc for url in addresses}
    assert not broken


def spend(store, invitation):
    """Enrol a new key with an invitation's content. Gives the key, or None if it is refused."""
    invitation = Invitation.model_validate_json(invitation)
    key = ec.generate_private_key(ec.SECP256R1()).public_key()
    pem = key.public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    ).decode()
    body = Enrolment(site=invitation.site, secret=invitation.secret, public_key=pem)
    return accept_enrolment(store, body.model_dump_json().encode()) and pem


def enrol_site(store, name, version=VERSION):
    """With a version, the site has just been seen."""
    key = spend(store, invitation_for(store, name))
    if version:
        note_status(store, name, SiteStatus(version=version, consents={}))
    return key


def row(page, table, text):
    return (
        page.get_by_role("table", name=table, exact=True).get_by_role("row").filter(has_text=text)
    )


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def go(page, title):
    page.get_by_role("link", name=title, exact=True).click()


def download(page, label, within=None):
    with page.expect_download() as started:
        press(within or page, label)
    return started.value


def saved(page, label):
    return download(page, label).path().read_bytes()


def saved_rows(page, label="Save as CSV"):
    return list(csv.DictReader(io.StringIO(saved(page, label).decode("utf-8-sig"))))
