"""The screening page, in Chromium. The site has no model until the `model` fixture delivers one."""

import io
import re
import resource
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
import pytest
import soundfile
import soxr
from playwright.sync_api import expect
from scipy.signal import correlate

import voicefed
from console.console_rig import odds, outcome, slot, upload
from dashboard.served import admitted, download, press, saved, serving, watched_tab
from federation.federation_rig import eventually, refusal
from voicefed.manifest.recording import Manifest, Recording
from voicefed.results import MODEL, write_results
from voicefed.study import parse_study
from voicefed.synthetic.corpus import write_corpus
from voicefed.synthetic.sounds import sound
from voicefed.synthetic.voice import RATE, Voice, sustained_vowel, utterance
from voicefed_client.ledger import Ledger

NAME = "<img src=x onerror=alert(1)> **b** :smile: www.example.org.wav"
HOARSE = Voice(jitter=0.012, hnr=17)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Every place where the console could write."""
    home = tmp_path_factory.mktemp("home")
    (home / "site").mkdir()
    (home / "site/site.key").touch()
    return home


@pytest.fixture(scope="module")
def console(home):
    places = dict.fromkeys(["HOME", "TMPDIR", "VOICEFED_CACHE", "XDG_CACHE_HOME"], str(home))
    with serving("voicefed_client", "console", f"--dir={home / 'site'}", **places) as served:
        yield served


@pytest.fixture(scope="module")
def tab(browser, console):
    with admitted(browser, console) as profile, watched_tab(profile, console.address) as tab:
        tab.goto("/")
        yield tab


@pytest.fixture
def page(tab):
    """One tab serves patient after patient, as in a clinic. Loading Streamlit takes seconds."""
    yield tab
    if tab.locator("bdi").count():
        press(tab, "Next patient")
    expect(tab.locator(".vf-outcome, iframe, bdi")).to_have_count(0)


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    (manifest,) = write_corpus(tmp_path_factory.mktemp("corpus"), sites=1, speakers=24).values()
    return manifest


def train(manifest, **features):
    quick = {"features": {"encoder": "none"} | features, "screener": {"rounds": 1, "units": 8}}
    study = parse_study(quick | {"classes": [], "evaluation": {"folds": 3}})
    return voicefed.train(manifest, study).model


@pytest.fixture(scope="module")
def model(home, manifest):
    """Delivered between an older run, whose model is gone, and a newer one that failed."""
    model = train(manifest)
    write_results({MODEL: model.to_bytes()}, home / "site/results/run-10")
    with Ledger(home / "site") as ledger:
        for day, results in enumerate(["run-9", "run-10", None], 1):
            run = "INSERT INTO runs (token, started, results) VALUES (?, ?, ?)"
            ledger.sql(run, day, f"2030-01-0{day}", results)
    return model


@pytest.fixture
def wav(tmp_path):
    def write(name, samples, rate=RATE):
        soundfile.write(tmp_path / name, samples, rate)
        return tmp_path / name

    return write


def test_without_the_secret_nothing_shows(browser, console):
    with browser.new_context() as context:
        page = context.new_page()
        for path in ["", "audit", "?token=wrong"]:
            assert page.goto(console.address + path).status == 403
            assert page.inner_text("body").startswith("This page needs its secret.")
    assert (
        httpx.put(f"{console.address}_stcore/upload_file/a/b", trust_env=False).status_code == 403
    )


def test_a_wrong_folder_or_model_fails_at_the_start(tmp_path):
    assert "no site is enrolled" in refusal("client", "console", "--dir", tmp_path)
    assert "no such file" in refusal("client", "console", "--model", tmp_path / "absent")


def test_without_a_model_there_is_the_voice_report_alone(page, wav):
    expect(page.get_by_text("No model yet.")).to_be_visible()
    upload(page, "vowel", wav(NAME, sustained_vowel(Voice(pitch=150))))

    report = page.frame_locator("iframe")
    expect(report.locator(".measures .value").first).to_have_text(re.compile(r"^(149|150)\.\d Hz"))
    expect(report.locator(".verdict")).to_have_count(0)
    expect(report.locator("h2 bdi")).to_have_text(NAME)
    expect(slot(page, "vowel").locator("bdi")).to_have_text(NAME)


def test_a_visit_is_scored_as_its_manifest_would_be(page, model, wav):
    files = {
        "vowel": wav("a.wav", sustained_vowel(HOARSE)),
        "speech": wav("s.wav", utterance(HOARSE)),
    }
    visit = Recording(Path(), speaker_id="1", visit_id="1")
    rows = tuple(replace(visit, path=path, task=task) for task, path in files.items())
    vowel, speech = voicefed.predict(model, Manifest(Path(), rows))

    upload(page, "vowel", files["vowel"])
    expect(outcome(page, "Sustained vowel")).to_contain_text(odds(vowel.p_pathological))
    upload(page, "speech", files["speech"])
    expect(outcome(page, "Both together")).to_contain_text(odds(vowel.visit_p_pathological))
    expect(outcome(page, "Both together")).to_contain_text(f"Sounds {vowel.visit_label}")
    expect(outcome(page, "Speech")).to_contain_text(odds(speech.p_pathological))
    expect(page.locator(".vf-notice", has_text="synthetic voices")).to_be_visible()
    expect(page.frame_locator("iframe").locator(".verdict")).to_have_count(2)
    assert b"Driven most by" in saved(page, "Save the report")
    expect(page.get_by_text("wrong box")).to_have_count(0)

    press(page, "Next patient")
    expect(page.locator(".vf-outcome, iframe, bdi")).to_have_count(0)
    upload(page, "vowel", files["speech"])
    expect(page.get_by_text("given as the vowel sounds more like speech")).to_be_visible()


def test_age_and_sex_are_asked_for_and_end_with_the_patient(page, model, manifest, home, wav):
    asking, path = train(manifest, age_and_sex=True), wav("a.wav", sustained_vowel(HOARSE))
    row = Recording(path, speaker_id="1", task="vowel", age=61, sex="F")
    (expected,) = voicefed.predict(asking, Manifest(Path(), (row,)))
    write_results({MODEL: asking.to_bytes()}, home / "site/results/run-10")
    try:
        upload(page, "vowel", path)
        expect(outcome(page, "No result")).to_contain_text("Give both above.")
        expect(page.frame_locator("iframe").locator(".verdict")).to_contain_text("Give both above.")
        page.get_by_label("Age in years").fill("61")
        page.get_by_text("Female").click()
        expect(outcome(page, "Sustained vowel")).to_contain_text(odds(expected.p_pathological))
        report = page.frame_locator("iframe").locator("body")
        expect(report).to_contain_text("Age and sex are part of this model's result")
        expect(report).to_contain_text("given age 61 and sex F.")
        press(page, "Next patient")
        expect(page.locator(".vf-outcome")).to_have_count(0)
        expect(page.get_by_label("Age in years")).to_have_count(1)  # the last one goes last
        expect(page.get_by_label("Age in years")).to_have_value("")
        expect(page.get_by_role("radio", checked=True)).to_have_count(0)
    finally:
        write_results({MODEL: model.to_bytes()}, home / "site/results/run-10")


def test_what_cannot_be_screened_says_why(page, model, wav, tmp_path):
    (tmp_path / "notes.wav").write_text("not a recording")
    telephone = soxr.resample(sustained_vowel(Voice()), RATE, 8000)
    for path, state in [
        (tmp_path / "notes.wav", "Not analysedNot audio"),
        (wav("silence.wav", np.zeros(RATE)), "Not analysedNo signal"),
        (wav("engine.wav", sound("pink noise")), "No voice found"),
        (wav("telephone.wav", telephone, 8000), "Band too narrow"),
    ]:
        upload(page, "vowel", path)
        expect(outcome(page, "Sustained vowel")).to_contain_text(state)
        expect(outcome(page, "Probability")).to_have_count(0)
        press(page, "Remove")
        expect(page.locator(".vf-outcome")).to_have_count(0)

    with (tmp_path / "huge.wav").open("wb") as huge:
        huge.truncate(110 * 2**20)
    upload(page, "vowel", tmp_path / "huge.wav")
    expect(slot(page, "vowel")).to_contain_text("100.0MB or smaller")


def test_an_upload_touches_no_disk_and_no_other_visitor(browser, console, page, model, home, wav):
    def files():
        return {path for path in home.rglob("*") if path.is_file() and "ledger" not in path.name}

    stereo = np.tile(sustained_vowel(HOARSE, duration=3, rate=96_000)[:, None], 2)
    path, before = wav("zqxpatient.wav", stereo, 96_000), files()
    assert path.stat().st_size > 2**20  # past which Starlette would use a nameless file
    limit = resource.prlimit(console.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(console.process.pid, resource.RLIMIT_FSIZE, (2**19, limit[1]))
    upload(page, "vowel", path)
    expect(outcome(page, "Sustained vowel")).to_contain_text("Probability")
    assert files() == before

    other = page.context.new_page()  # even with the same cookies
    other.goto(console.address)
    expect(other.get_by_text("Model: study")).to_be_visible()
    assert "zqxpatient" not in other.content()
    expect(other.locator(".vf-outcome, iframe")).to_have_count(0)
    other.close()


def test_a_saved_file_is_gone_with_its_patient_and_with_its_tab(console, page, wav):
    def save(tab):
        upload(tab, "vowel", wav("a.wav", sustained_vowel(HOARSE, duration=1)))
        report = download(tab, "Save the report")
        assert report.path().read_bytes()
        return report.url

    address = save(page)
    press(page, "Next patient")
    expect(page.locator(".vf-outcome")).to_have_count(0)
    assert page.request.get(address).status == 404

    other = page.context.new_page()
    other.goto(console.address)
    address = save(other)
    other.close()
    eventually(lambda: page.request.get(address).status == 404, seconds=30)


def test_a_dropped_connection_says_that_its_recordings_are_gone(page, wav):
    page.add_init_script(
        "window.WebSocket = class extends WebSocket"
        " { constructor(...given) { super(...given); window.line = this } }"
    )
    page.reload()
    upload(page, "vowel", wav("a.wav", sustained_vowel(Voice(pitch=150))))
    expect(page.get_by_role("button", name="Next patient")).to_be_visible()
    expect(page.get_by_text("The connection dropped.")).to_have_count(0)
    page.evaluate("window.dropped = window.line; window.line.close()")
    page.wait_for_function("() => window.line !== window.dropped && window.line.readyState === 1")
    upload(page, "speech", wav("b.wav", sustained_vowel(Voice(pitch=150))))
    expect(page.get_by_text("The connection dropped.")).to_be_visible()


def test_the_microphone_is_recorded_unprocessed_and_screened(page, model, microphone, wav):
    press(slot(page, "vowel"), "Record")
    slot(page, "vowel").get_by_role("status").get_by_text(re.compile("[2-9] s")).wait_for()
    upload(page, "speech", wav("silence.wav", np.zeros(RATE)))  # a redraw must not end the take
    expect(outcome(page, "Speech")).to_contain_text("No signal")
    expect(slot(page, "vowel").get_by_role("status")).to_have_text(re.compile(r"[4-9] s|\d\d s"))
    press(slot(page, "vowel"), "Stop")
    expect(outcome(page, "Sustained vowel")).to_contain_text("Probability")
    content = saved(page, "Save the recording")

    (expected,) = voicefed.predict(model, content, task="vowel")
    expect(outcome(page, "Sustained vowel")).to_contain_text(odds(expected.p_pathological))
    (heard, rate), (played, _) = soundfile.read(io.BytesIO(content)), soundfile.read(microphone)
    assert rate >= 44_100
    assert len(heard) >= 4 * rate
    # Gain control, noise suppression or a codec would leave no stretch as it was played.
    stretches = heard[rate : 2 * rate].reshape(50, -1)
    assert max(likeness(stretch, played) for stretch in stretches) > 50


def likeness(stretch, whole):
    """Decibels by which the stretch exceeds its difference from the closest part of the whole."""
    energy = correlate(whole**2, np.ones(len(stretch)), "valid")
    start = (energy - 2 * correlate(whole, stretch, "valid")).argmin()
    error = whole[start : start + len(stretch)] - stretch
    return 10 * np.log10((stretch @ stretch + 1e-12) / (error @ error + 1e-12))
