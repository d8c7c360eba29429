"""A coordinator and two sites as real processes, set up with the commands that people type."""

import getpass
import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from random import Random

import numpy as np
import psutil
import pytest
import safetensors.numpy
from sqlalchemy import select

from coordinator import faults
from coordinator.databases import HAS_POSTGRES, database_options, postgres_url
from coordinator.deployment import MARKERS, deploy
from federation.federation_rig import eventually, everything_in, refusal
from voicefed.errors import VoicefedError
from voicefed.manifest.reading import read_manifest
from voicefed.progress import unobserved
from voicefed.study import read_study
from voicefed_server import health
from voicefed_server.store import open_store, tables


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with deploy(tmp_path_factory.mktemp("deployment")) as deployment:
        yield deployment


@pytest.fixture
def database():
    with postgres_url() if HAS_POSTGRES else nullcontext() as url:
        yield url


@pytest.fixture(scope="module")
def unapproved_run(deployment):
    other = deployment.root / "other.toml"
    other.write_text(f"seed = 1\n{deployment.study.read_text()}")
    return deployment.launch(other)


@pytest.fixture(scope="module")
def good_run(deployment, unapproved_run):
    run = deployment.outcome(deployment.approve(deployment.launch()))
    assert run.state == "finished", run.error
    return run.id


@pytest.fixture(scope="module")
def failed_run(deployment, good_run):
    """What `launch --wait` says when one of a site's recordings is not audio."""
    file = read_manifest(deployment.manifests["south"]).recordings[3].path
    audio = file.read_bytes()
    file.write_text("not audio")
    run, words = (
        deployment.store.runs()[0].id + 1,
        ("launch", "--study", deployment.study, "--wait"),
    )
    try:
        with ThreadPoolExecutor(1) as pool:
            said = pool.submit(deployment.server, *words, expect=refusal)
            deployment.approve(run, ["south"])  # whose cohort has changed a little
            return said.result()
    finally:
        file.write_bytes(audio)


def test_federated_training_equals_training_in_one_process(deployment, good_run, tmp_path):
    from voicefed.federation.local import LocalFederation
    from voicefed.site.site import Site
    from voicefed.training.resolution import resolve
    from voicefed.training.run import run_study

    inputs = resolve(read_study(deployment.study))
    sites = {n: Site(read_manifest(m), inputs.study) for n, m in deployment.manifests.items()}
    local = run_study(LocalFederation(sites), inputs, unobserved)
    deployment.server("export", good_run, "--out", tmp_path)

    expected = safetensors.numpy.load(local.files()["model.safetensors"])
    exported = safetensors.numpy.load_file(tmp_path / "model.safetensors")
    assert exported.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(exported[name], expected[name], atol=1e-3, err_msg=name)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["screening"]["auc"] == pytest.approx(local.report.screening.auc, abs=1e-3)
    assert report["screening"]["confusion"] == local.report.screening.confusion
    assert report["diagnosis"]["confusion"] == local.report.diagnosis.confusion
    assert (tmp_path / "model-card.md").read_text()


def test_the_store_holds_the_run(deployment, good_run):
    store = deployment.store
    report, rounds = store.report(good_run), store.rounds(good_run)
    assert (store.run(good_run).auc, store.run(good_run).synthetic) == (report.screening.auc, True)
    assert [r.number for r in rounds] == list(range(1, len(rounds) + 1))
    assert {tuple(r.sites) for r in rounds} == {("north", "south")}
    assert {"survey", "train", "own_figures"} <= {r.kind for r in rounds}
    assert store.curves(good_run) == report.curves != []
    with store.database.transaction() as sql:
        key = {"run_id": good_run, "site": "north", "phase": "screening"}
        auc = sql.scalar(select(tables.metrics.c.value).filter_by(name="auc", **key))
        counts = sql.scalar(select(tables.confusion_matrices.c.counts).filter_by(**key))
        stored = sql.scalar(select(tables.runs.c.study_hash).filter_by(id=good_run))
    assert stored == report.study_hash
    north = report.sites["north"].screening
    assert (auc, counts) == (north.auc, north.confusion)
    assert f"AUC {report.screening.auc:.3f} on synthetic voices" in deployment.server("runs")
    assert deployment.server("sites").count("online") == 2


def test_an_unapproved_run_blocks_nothing_and_a_rejection_ends_it(
    deployment, unapproved_run, good_run
):
    assert "Waiting for north (approval), south (approval) until 2" in deployment.server("runs")
    assert deployment.server("sites").count(f"run {unapproved_run} (approval, until 2") == 2
    deployment.client("south", "reject", deployment.offered(unapproved_run, "south"))
    assert "Site south rejected the study" in deployment.outcome(unapproved_run).error
    assert deployment.store.rounds(unapproved_run) == []


def test_the_coordinator_has_one_port_and_sites_have_none(deployment, good_run):
    def ports(name):
        connections = psutil.Process(deployment.processes[name].pid).net_connections("all")
        return [tuple(c.laddr) for c in connections if c.status == psutil.CONN_LISTEN]

    assert (ports("coordinator"), ports("north")) == ([deployment.address], [])


def test_a_second_process_is_kept_out_of_a_folder(deployment, good_run):
    assert "another coordinator" in deployment.server("serve", expect=refusal)
    assert "already set up" in deployment.server("init", "--address", "localhost", expect=refusal)
    arguments = ("run", deployment.manifests["north"], "--dir", deployment.root / "north")
    assert "another site process" in refusal("client", *arguments)


def test_kills_a_stall_and_a_cut_leave_the_same_model_and_rows(deployment, good_run):
    kinds = [*faults.KILLS, "stop site", "cut"]
    runs = faults.campaign(deployment, good_run, kinds, Random(1))
    assert sorted(fault.kind for landed in runs for fault in landed) == sorted(kinds)


def test_cancel_frees_the_coordinator_from_a_stalled_run(deployment, good_run):
    store, stalled = deployment.store, deployment.launch()
    eventually(lambda: len(store.rounds(stalled)) >= 3, pause=0.01)
    with faults.suffering(deployment, "stop site", "north"):
        # Totals are gone when a run has ended, so the search for markers cannot wait until then.
        totals = everything_in(store.run_folder(stalled))
        deployment.server("cancel", stalled)
        log = deployment.folder / "coordinator.log"
        eventually(lambda: f"Run {stalled} cancelled" in log.read_text())
    assert b"round-3" in totals
    assert not any(marker.encode() in totals for marker in MARKERS.values())
    assert store.run(stalled).state == "cancelled"
    assert not store.run_folder(stalled).exists()
    last = deployment.server("audit").splitlines()[-1]
    assert last.split()[1:] == [getpass.getuser(), "cancelled", "run", str(stalled)]


def test_a_sites_failure_gives_its_name_a_cause_and_a_fix(deployment, failed_run):
    assert "starts once these sites approve it: north, south" in failed_run
    assert "Site south cannot use one of its recordings.\nAsk the site" in failed_run
    south = deployment.root / "south"
    assert MARKERS["path"] in (south / "last-error.txt").read_text()
    for log in (south / "site.log", south / "terminal.txt"):
        assert "A recording cannot be used; `voicefed-client check` names it" in log.read_text()
        assert not any(marker in log.read_text() for marker in MARKERS.values())


def test_health_needs_an_answer_and_a_manifest(deployment, good_run, monkeypatch):
    eventually(lambda: (deployment.root / "north" / "pulse").exists())
    assert deployment.server("health") == deployment.client("north", "health") == "ok\n"
    monkeypatch.setattr(health, "ANSWER_SECONDS", 0.1)
    deployment.processes["coordinator"].send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(VoicefedError, match="does not answer"):
            health.require_healthy(deployment.folder)
    finally:
        deployment.processes["coordinator"].send_signal(signal.SIGCONT)
    manifest = deployment.manifests["north"]
    moved = manifest.rename(manifest.with_suffix(".moved"))
    try:
        assert "mounted" in deployment.client("north", "health", expect=refusal)
    finally:
        moved.rename(manifest)


def test_no_path_speaker_or_diagnosis_text_leaves_a_site(deployment, good_run, failed_run):
    messages, coordinator = everything_in(deployment.taps), everything_in(deployment.folder)
    # The places searched do hold the good run and the failed one.
    assert all(text in messages for text in (b"own_figures", b'"confusion"', b"bad_recording"))
    assert all(text in coordinator for text in (b'"confusion"', b"site south cannot use"))
    for marker in MARKERS.values():
        assert marker in deployment.manifests["south"].read_text()
        assert marker.encode() not in messages
        assert marker.encode() not in coordinator
        assert marker not in failed_run


def test_sites_carry_on_with_a_restored_coordinator(deployment, good_run, failed_run, database):
    """From SQLite to PostgreSQL where there is one, and back, each time while it serves."""
    root, model = deployment.root, deployment.store.files(good_run)
    sites = [deployment.processes[name] for name in deployment.manifests]
    for number, options in enumerate([database_options(database, root / "password"), []]):
        deployment.server("backup", backup := root / f"backup-{number}.zip")
        deployment.kill("coordinator")
        assert "is not running" in deployment.server("health", expect=refusal)
        eventually(lambda: not (root / "north" / "pulse").exists())
        assert "not in touch" in deployment.client("north", "health", expect=refusal)
        deployment.store.database.engine.dispose()
        deployment.folder.rename(root / f"lost-{number}")
        assert "these sites: north, south." in deployment.server("restore", backup, *options)
        deployment.serve()
        deployment.store = open_store(deployment.folder)
        eventually(lambda: all((root / name / "pulse").exists() for name in deployment.manifests))
        if number == 0:
            run = deployment.outcome(deployment.approve(deployment.launch()))
            assert run.state == "finished", run.error
    assert deployment.store.files(good_run) == model
    delivered = root / "north" / "results" / f"run-{run.id}" / "model.safetensors"
    assert eventually(delivered.exists)
    assert delivered.read_bytes() == deployment.store.files(run.id)["model.safetensors"]
    assert [site.poll() for site in sites] == [None, None]


def test_sigterm_pauses_a_run_and_then_sites_say_that_no_one_answers(deployment, good_run):
    deployment.server("invite", "west", "--out", deployment.root)
    run = deployment.approve(deployment.launch(), ["south"])
    eventually(lambda: deployment.store.rounds(run), pause=0.01)
    for process in deployment.processes.values():
        process.send_signal(signal.SIGTERM)
    assert [process.wait(120) for process in deployment.processes.values()] == [0, 0, 0]
    assert deployment.store.run(run).state == "paused"
    unreachable = f"Cannot reach the coordinator at {deployment.address}"
    west = deployment.root / "west"
    assert unreachable in refusal("client", "enroll", f"{west}.invitation", "--dir", west)
    with socket.create_server(deployment.address):
        assert "another program has that port" in deployment.server("serve", expect=refusal)
    assert deployment.store.run(good_run).state == "finished"


def test_a_manifest_that_stops_a_site_from_starting_stays_out_of_its_log(deployment):
    deployment.kill("north")
    broken = deployment.root / "broken.csv"
    broken.write_text("path,speaker_id,label\n{path}.wav,{speaker},{diagnosis}".format(**MARKERS))
    said = deployment.client("north", "run", broken, expect=refusal)
    assert "The manifest cannot be used" in said
    assert not any(marker in said for marker in MARKERS.values())
    assert MARKERS["diagnosis"] in (deployment.root / "north" / "last-error.txt").read_text()
