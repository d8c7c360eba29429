import base64
import io
import json
import sys

import numpy as np
import pytest
import soundfile
from bs4 import BeautifulSoup
from PIL import Image
from scipy import signal

import voicefed
from dashboard.served import chromium
from voicefed import cli
from voicefed.analysis import analysing, spectra
from voicefed.analysis.analysing import analyze, analyze_contents
from voicefed.analysis.page import render
from voicefed.explanation import explain
from voicefed.manifest.recording import Recording
from voicefed.study import parse_study
from voicefed.synthetic.corpus import write_corpus
from voicefed.synthetic.voice import Voice, utterance

pytestmark = pytest.mark.usefixtures("without_praat")
MARKUP = "<img src=x onerror=alert(1)>{{7*7}}"


@pytest.fixture
def run(monkeypatch, capsys):
    """The exit status, standard output and standard error of `voicefed analyze`."""

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["voicefed", "analyze", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return command


def test_a_refused_file_is_named_and_the_others_are_measured(run, record, tmp_path):
    (tmp_path / "notes.wav").write_text("not a voice")
    soundfile.write(tmp_path / "long.wav", np.zeros(181 * 8000), 8000)
    files = [tmp_path / "notes.wav", tmp_path / "long.wav", record("a.wav", pitch=50)]
    status, out, err = run(*files, "--json", "--html", tmp_path / "r.html")
    text, long, voice = map(json.loads, out.splitlines())
    assert (status, "2 of 3" in err) == (1, True)
    assert text == {"path": str(files[0]), "error": text["error"]}
    assert long["error"].startswith("too long to analyse")
    assert voice["measures"]["f0"] == {"value": pytest.approx(50, abs=1), "reason": None}
    assert "notes.wav" in (tmp_path / "r.html").read_text()


def test_words_give_the_reason_and_no_control_characters(run, record):
    status, out, err = run(record("\x1b[2Ja.wav", hnr=-np.inf))
    assert (status, "\x1b" in out, "screening aid" in err) == (0, False, True)
    assert "F0 not measurable: under 0.1 s is voiced" in " ".join(out.split())


def test_the_report_never_replaces_a_recording(run, record):
    before = (first := record("a.wav")).read_bytes()
    assert run("--html", first, record("b.wav"))[0] == 2
    assert first.read_bytes() == before


def test_too_many_for_a_report_are_refused_at_once():
    with pytest.raises(voicefed.VoicefedError, match="at most 200"):
        analyze(["absent.wav"] * 201, drawn=True)


def test_the_images_show_a_tone_at_its_place_and_time():
    times = np.arange(44_100) / 44_100
    tone = (np.sin(2 * np.pi * 1000 * times) * (times > 0.5)).astype(np.float32)
    power = spectra.short_spectra(tone, 44_100)
    even, ear = spectra.spectrogram(power, 5000), spectra.cochleagram(power, 7500)
    assert even[:, 700].argmax() / len(even) == pytest.approx(0.2, abs=0.01)
    # 50 Hz, 1 kHz and 7.5 kHz lie 1.8, 15.6 and 32.7 bandwidths up the cochlea.
    assert ear[:, 700].argmax() / (len(ear) - 1) == pytest.approx(13.8 / 30.9, abs=0.015)
    for power in (even, ear):
        assert power[:, :420].max() < 1e-4 * power[:, 480:850].max(axis=0).min()


def test_the_cochleagram_has_the_levels_that_gammatone_filters_give():
    voice = utterance(Voice(), duration=1)
    bands = spectra.cochleagram(spectra.short_spectra(voice, 16_000), 7500).mean(1)
    places = np.linspace(spectra.ear_place(50), spectra.ear_place(7500), len(bands))
    filtered = [
        signal.fftconvolve(voice, signal.gammatone(centre, "fir", numtaps=1024, fs=16_000)[0]).var()
        for centre in (10 ** (places / 21.4) - 1) / 0.00437
    ]
    apart = 10 * np.log10(bands / filtered)
    assert np.abs(apart - np.median(apart))[places > spectra.ear_place(300)].max() < 2


def test_processes_give_the_answers_of_one_in_the_same_order(record, monkeypatch):
    files = [record("a.wav", duration=0.6), "absent.wav", record("b.wav", duration=0.5, pitch=200)]
    alone = analyze(files, task="vowel").answers
    monkeypatch.setattr(analysing, "WORTH_A_PROCESS", 1)
    shared = analyze(files, task="vowel").answers
    assert shared[1] == alone[1]
    assert [each.measures["f0"] for each in shared[::2]] == [e.measures["f0"] for e in alone[::2]]


def test_with_a_model_the_report_has_its_result_and_stretches(record, tmp_path):
    (manifest,) = write_corpus(tmp_path / "corpus", sites=1, speakers=24).values()
    quick = {"features": {"encoder": "none"}, "screener": {"rounds": 1, "units": 8}}
    study = parse_study(quick | {"classes": [], "evaluation": {"folds": 3}})
    model = voicefed.train(manifest, study).model
    path = record("a.wav", duration=1, jitter=0.04, hnr=8)
    analysis = analyze_contents([(Recording(path), path.read_bytes())], model)
    (finding,), html = analysis.answers, render(analysis)

    (expected,) = voicefed.predict(model, path)
    assert finding.result.p_pathological == pytest.approx(expected.p_pathological)
    assert analyze([path], model).answers[0].result.stretches == finding.result.stretches
    page = BeautifulSoup(html, "html.parser")
    assert expected.label in page.select_one(".verdict strong").text
    assert "synthetic voices" in page.select_one(".warning").text
    assert "Age and sex" not in page.text
    assert len(page.select(".stretch")) == len(explain(model, path).stretches) > 0
    for image in page.select("image"):
        content = base64.b64decode(image["href"].partition(",")[2])
        assert Image.open(io.BytesIO(content)).width == spectra.COLUMNS


def test_in_a_browser_the_report_is_text_and_prints_a_page_a_sheet(run, record, tmp_path):
    record(f"{MARKUP}.wav", hnr=-np.inf), record("b.wav", rate=8000)
    rows = ["path,speaker_id,visit_id", f"{MARKUP}.wav,{MARKUP},{MARKUP}", f"b.wav,{MARKUP},2"]
    (tmp_path / "m.csv").write_text("\n".join(rows))
    report = tmp_path / "r.html"
    assert run("--manifest", tmp_path / "m.csv", "--html", report)[0] == 0

    with chromium() as browser:
        page = browser.new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
        assert page.locator("script, img, link").count() == 0
        assert page.locator("h1").first.inner_text() == f"Speaker {MARKUP}"
        text = page.inner_text("body")
        for words in ("screening aid", "manifest's rows", "not measurable", "cochleagram"):
            assert words in text
        assert "nan" not in text.lower().split()
        assert page.pdf(format="A4").count(b"/Type /Page\n") == page.locator(".sheet").count() == 3
