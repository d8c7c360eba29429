"""Two hospitals as real processes, whose only way out is a proxy that leads to the coordinator."""

import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import httpx
import pytest

from coordinator.databases import HAS_POSTGRES, PASSWORD, database_options, outage, postgres_url
from coordinator.relay import relay_to
from federation.federation_rig import environment, eventually, refusal, succeed
from voicefed.errors import EncoderError
from voicefed.federation.wire import free_address
from voicefed.study import read_study
from voicefed_client import checks, downloads, notices
from voicefed_client.fleet import Fleet
from voicefed_client.holdings import Source
from voicefed_client.ledger import Ledger
from voicefed_server.coordinator import start_coordinator
from voicefed_server.launching import launch
from voicefed_server.store import open_store

STUDY = """
features = { views = [], voice_source = false }
inclusion = { tasks = ["vowel"] }
screener = { rounds = 0 }
evaluation = { folds = 2 }
"""


class Network:
    def __init__(self, root, proxy):
        self.root, self.proxy, self.processes = root, proxy, []

    def server(self, *words):
        return succeed("server", *words, "--dir", self.root / "coordinator")

    def start(self, side, name, *words):
        settings = environment()
        if side == "client":
            settings = {key: value for key, value in settings.items() if "proxy" not in key.lower()}
            settings |= {
                "HTTPS_PROXY": self.proxy.url,
                "VOICEFED_CACHE": str(self.root / f"{name}-cache"),
                "HF_HUB_CACHE": str(self.root / "empty"),
                "HF_HUB_OFFLINE": "1",
            }
        command = [sys.executable, "-m", f"voicefed_{side}", *words, "--dir", self.root / name]
        pipes = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "stdin": subprocess.DEVNULL,
        }
        self.processes.append(subprocess.Popen(command, env=settings, text=True, **pipes))
        return self.processes[-1]

    def client(self, name, *words, status=0):
        process = self.start("client", name, *words)
        printed = process.communicate(timeout=300)[0]
        assert (process.returncode, "Traceback" in printed) == (status, False), printed
        return printed

    def logged(self, name, pattern):
        log = self.root / name / "site.log"
        return eventually(lambda: log.exists() and re.search(pattern, log.read_text()))


@pytest.fixture
def network(tmp_path):
    with relay_to(free_address()) as proxy:
        network = Network(tmp_path, proxy)
        yield network
        for process in network.processes:
            process.kill()
            process.wait()


@pytest.fixture
def database():
    """PostgreSQL where there is one, since the other tests with real processes use SQLite."""
    with postgres_url() if HAS_POSTGRES else nullcontext() as url:
        yield url


def enrol_and_check(network, voices, tmp_path, monkeypatch):
    for name in voices:
        network.client(name, "enroll", tmp_path / f"{name}.invitation")
    states = [line.split()[0] for line in network.client("north", "check").splitlines()]
    assert states == ["skipped", *["ok"] * 6]
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "broken.csv").write_text("path,speaker_id,label\ngone.wav,a,healthy\n")
    assert "row 2" in failures(tmp_path / "south", Source(tmp_path / "broken.csv"))["data"]
    with monkeypatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", Mock(side_effect=socket.gaierror(-2, "Unknown")))
        assert "DNS" in failures(tmp_path / "south")["name resolution"]
    with monkeypatch.context() as patch:
        patch.setattr("ssl.SSLContext.load_verify_locations", Mock())  # so it trusts nobody
        assert "The certificate" in failures(tmp_path / "south")["TLS"]
    with monkeypatch.context() as patch:
        patch.setattr(notices, "VERSION", "9.9")
        assert "Install the same version" in failures(tmp_path / "south")["versions"]
    with monkeypatch.context() as patch:
        late = datetime.now(UTC) + timedelta(minutes=2)
        patch.setattr("flwr.supernode.node_auth_http_interceptor.now", lambda: late)
        assert "time server" in failures(tmp_path / "south")["clock"]


def outlast_an_outage(database, folder, site):
    store = open_store(folder)
    eventually(lambda: store.rounds(1))
    site.send_signal(signal.SIGSTOP)  # so that the run cannot end first
    with outage(database):
        site.send_signal(signal.SIGCONT)
        eventually(lambda: "is paused" in (folder / "coordinator.log").read_text())
        said = refusal("server", "health", "--dir", folder)
    assert "Check that its server is up" in said
    assert PASSWORD not in (folder / "database.url").read_text()
    assert PASSWORD not in said + (folder / "coordinator.log").read_text()


def revoke_in_mid_run(network, sites, root):
    store = open_store(root / "coordinator")
    run = launch(store, read_study(root / "study.toml")).run
    eventually(lambda: store.rounds(run), pause=0.01)
    sites["south"].send_signal(signal.SIGSTOP)  # so that the run cannot end first
    network.server("revoke", "north")
    assert "revoked" in sites["north"].communicate(timeout=300)[0].splitlines()[-2]
    log = root / "coordinator" / "coordinator.log"
    eventually(lambda: f"Run {run} failed. Site north was revoked" in log.read_text())
    assert not store.run_folder(run).exists()
    sites["south"].send_signal(signal.SIGCONT)
    with Ledger(root / "south") as ledger:
        eventually(lambda: not ledger.sql("SELECT 1 FROM offers"))
    assert (sites["north"].returncode, sites["south"].poll()) == (1, None)


def test_from_invitation_to_model_to_revocation(database, network, voices, tmp_path, monkeypatch):
    options = database_options(database, tmp_path / "password")
    network.server("init", "--address", network.proxy.allowed, *options)
    network.server("invite", *voices, "--out", tmp_path)
    with start_coordinator(tmp_path / "coordinator"):
        enrol_and_check(network, voices, tmp_path, monkeypatch)
    assert "Cannot reach" in failures(tmp_path / "south")["TLS"]
    sites = {name: network.start("client", name, "run", voices[name]) for name in voices}
    network.logged("north", "Trying again")
    network.start("server", "coordinator", "serve")
    (tmp_path / "study.toml").write_text(STUDY)
    network.server("launch", "--study", tmp_path / "study.toml")
    for name in voices:
        study = network.logged(name, r"voicefed-client approve (\w+)")[1]
        assert not (tmp_path / f"{name}-cache" / "encoders").exists()
        said = network.client(name, "approve", study, "--runs", "2")
        assert "each can infer the other's part" in said
    if database:
        outlast_an_outage(database, tmp_path / "coordinator", sites["north"])
    for name in voices:
        network.logged(name, "has finished")

    network.server("export", 1, "--out", tmp_path / "exported")
    results = tmp_path / "south" / "results" / "run-1"
    assert contents(results) == contents(tmp_path / "exported")
    assert len(contents(results)) == 3
    (encoder,) = (tmp_path / "south-cache" / "encoders").iterdir()
    assert network.proxy.relayed > 4 * encoder.stat().st_size  # and again in each site's model
    assert network.proxy.asked == {f"CONNECT {network.proxy.allowed}"}

    revoke_in_mid_run(network, sites, tmp_path)
    assert "revoked" in failures(tmp_path / "north")["key"]
    network.client("north", "audit", "--out", tmp_path / "audit.jsonl")
    entries = list(map(json.loads, (tmp_path / "audit.jsonl").read_text().splitlines()))
    sent = [entry["detail"] for entry in entries if entry["event"] == "sent"]
    assert sent[0].startswith("enrolment")
    assert {"decision: pending", "decision: approved", "survey", "own_figures"} <= set(sent)
    calls = " ".join(entry["detail"] for entry in entries if entry["event"] == "calls")
    replies = [each for each in sent[1:] if not each.startswith("decision")]
    assert f" {len(replies)} push-messages" in calls


def failures(*site):
    return {each.subject: each.text for each in checks.check_site(*site) if each.state == "FAILED"}


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_an_encoder_outlasts_an_outage_but_must_match_its_hash(monkeypatch):
    answers = [(b"other weights", {}), httpx.ConnectError("down")]

    def call(*_, limit):
        if isinstance(answer := answers.pop(), Exception):
            raise answer
        return answer

    monkeypatch.setattr(Fleet, "call", call)
    monkeypatch.setattr(downloads, "RETRY_SECONDS", 0)
    with pytest.raises(EncoderError, match="promised hash"):
        downloads.download_encoder(Fleet.__new__(Fleet), "0" * 64, lambda: None)
