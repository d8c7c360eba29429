"""Checkpoints: replay, damage, memory, a full disk and a database's outage."""

import subprocess
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest

from coordinator.databases import outage, postgres_url
from dashboard.stored_runs import start
from federation.federation_rig import eventually
from voicefed.errors import FederationError
from voicefed.federation.requests import Cohort, Survey, Train
from voicefed_server.journal import Journal
from voicefed_server.store import create_store
from voicefed_server.store.database import FullError
from voicefed_server.store.record import RunEndedError, RunRecord
from voicefed_server.store.runs import cancel_run, resume_run

SITES = ("a", "b", "c")
COHORT = Cohort(band=16000, tasks=("vowel",), diagnosis_tasks=())


class Sites:
    """They never give the same total twice, and "b" misses every other round."""

    def __init__(self):
        self.asked, self.absent, self._random = 0, (), np.random.default_rng(0)

    def sum(self, request):
        self.asked += 1
        self.absent = ["b"] * (self.asked % 2)
        return self._random.standard_normal(request.length)


def train(journal, rounds, length=4):
    """Each request depends on every total before it, as in training."""
    weights, absences = np.zeros(length), []
    for done in range(rounds):
        settings = {"cohort": COHORT, "network": "screener", "learn": True, "folds": (0,)}
        values = weights.astype(np.float32)
        weights += journal.sum(Train(length=length, round=done, values=values, **settings))
        absences.append(list(journal.absent))
    return weights.tobytes(), absences


def begin(folder, url=None):
    return start(create_store(folder, url), "study", SITES)


@pytest.fixture
def record(tmp_path):
    return begin(tmp_path / "coordinator")


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user may not mount a tmpfs")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("voicefed_server.store.record.RETRY_SECONDS", 0.02)


def undisturbed(folder, *how):
    return train(Journal(Sites(), begin(folder)), *how)


def test_a_restart_after_every_round_asks_each_once_and_ends_the_same(record, tmp_path):
    sites, store = Sites(), record.store
    for rounds in range(1, 7):
        outcome = train(Journal(sites, resume_run(store)), rounds)
    assert outcome == undisturbed(tmp_path / "other", 6)
    assert sites.asked == 6
    stored = [(r.number, "".join(r.sites)) for r in store.rounds(record.id)]
    assert stored == list(enumerate(["ac", "abc"] * 3, start=1))


def test_a_total_without_its_row_is_asked_for_again(record):
    journal = Journal(sites := Sites(), record)
    (record.store.run_folder(record.id) / "round-1").write_bytes(b"cut short by a kill" * 50)
    assert train(journal, 1) == train(Journal(sites, record), 1)
    assert sites.asked == 1


@pytest.mark.parametrize("change", [{"length": 3}, {"values": np.ones(1, np.float32)}])
def test_a_replay_that_asks_something_else_fails_by_name(record, change):
    Journal(Sites(), record).sum(Survey(length=2))
    with pytest.raises(FederationError, match="Round 1 is not the request that it was"):
        Journal(Sites(), record).sum(Survey(length=2).model_copy(update=change))


@pytest.mark.parametrize("kept", [0, 6, 17])
def test_a_damaged_checkpoint_fails_by_name(record, kept):
    train(Journal(Sites(), record), 1)
    path = record.store.run_folder(record.id) / "round-1"
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(FederationError, match="round 1 is missing or damaged"):
        train(Journal(Sites(), record), 1)


def test_a_newer_checkpoint_is_refused(record):
    train(Journal(Sites(), record), 1)
    path = record.store.run_folder(record.id) / "round-1"
    path.write_bytes(b"\x02" + path.read_bytes()[1:])
    with pytest.raises(FederationError, match="round 1: it has format 2"):
        train(Journal(Sites(), record), 1)


def test_a_cancelled_run_asks_nothing_more_and_keeps_no_total(record):
    train(journal := Journal(sites := Sites(), record), 2)
    cancel_run(record.store, record.id)
    with pytest.raises(RunEndedError):
        train(journal, 1)
    assert sites.asked == 2
    assert not record.store.run_folder(record.id).exists()


def test_memory_is_flat_over_500_rounds_and_their_replay(record):
    length = 10_000  # 20 MB of totals
    tracemalloc.start()
    try:
        for _ in range(2):
            train(Journal(Sites(), record), 500, length)
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("length", [4, 50_000], ids=["the database fills it", "a total does"])
def test_a_full_disk_pauses_a_run_until_there_is_room(small_disk, tmp_path_factory, caplog, length):
    record, sites = begin(small_disk / "coordinator"), Sites()
    with pytest.raises(OSError, match="No space"):
        (small_disk / "ballast").write_bytes(bytes(5_000_000))
    with (small_disk / "ballast").open("r+b") as ballast:
        ballast.truncate(ballast.seek(-20_000 - 6 * length, 2))
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(train, Journal(sites, record), 8, length)
        eventually(lambda: "is paused" in caplog.text or outcome.done())
        assert "full" in caplog.text
        if length > 4:
            eventually(lambda: record.store.run(record.id).state == "paused")
        (small_disk / "ballast").unlink()
        assert outcome.result(120) == undisturbed(tmp_path_factory.mktemp("other"), 8, length)
    assert (sites.asked, len(record.store.rounds(record.id))) == (8, 8)
    assert record.store.run(record.id).state == "running"


def test_a_disk_that_stays_full_ends_the_wait_by_name(small_disk, monkeypatch):
    monkeypatch.setattr(RunRecord, "patience", timedelta(seconds=0.1))
    with pytest.raises(FullError, match="disk is full"):
        train(Journal(Sites(), begin(small_disk / "coordinator")), 100, 50_000)


def test_a_databases_outage_is_waited_out_beyond_patience(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(RunRecord, "patience", timedelta(0))
    with postgres_url() as url, ThreadPoolExecutor(1) as pool:
        record, sites = begin(tmp_path / "coordinator", url), Sites()
        journal = Journal(sites, record)
        with outage(url):
            outcome = pool.submit(train, journal, 3)
            eventually(lambda: "is paused: The PostgreSQL database" in caplog.text)
        assert outcome.result(120) == undisturbed(tmp_path / "other", 3)
        assert (sites.asked, len(record.store.rounds(record.id))) == (3, 3)
