from dataclasses import dataclass

import pytest

from dashboard.served import Served, admitted, chromium, serving, watched_tab
from voicefed_server.store import Store, create_store


@dataclass
class Dashboard(Served):
    store: Store


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    """The real command on an empty coordinator."""
    folder = tmp_path_factory.mktemp("coordinator")
    store = create_store(folder)
    with serving("voicefed_dashboard", "--dir", folder) as served:
        yield Dashboard(served.process, served.link, store)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def profile(browser, dashboard):
    with admitted(browser, dashboard) as profile:
        yield profile


@pytest.fixture
def page(profile, dashboard):
    with watched_tab(profile, dashboard.address) as page:
        yield page
