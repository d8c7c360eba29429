from pathlib import Path

import numpy as np
import pytest

from voicefed.analysis.analysing import analyze
from voicefed.measures.measure import AMPEX, PRAAT, Measure

parselmouth = pytest.importorskip("parselmouth")
SCRIPT = str(Path(__file__).with_name("reference.praat"))


def assert_praat_agrees(vowel, speech):
    _, output = parselmouth.praat.run_file(SCRIPT, str(vowel), str(speech), capture_output=True)
    held, spoken = analyze([vowel, speech]).answers
    ours = [held.measures[name].value for name in (*PRAAT, "avqi")]
    assert ours == pytest.approx([float(word) for word in output.split()], abs=1e-3)
    assert spoken.measures["avqi"] == held.measures["avqi"]
    assert parselmouth.PRAAT_VERSION in held.praat


def test_a_script_in_praat_gives_the_same(record):
    voice = {"rate": 44_100, "jitter": 0.015, "shimmer": 0.06, "hnr": 14}
    vowel = record("a.wav", duration=3.2, **voice)
    assert_praat_agrees(vowel, record("s.wav", "speech", duration=1, **voice))


def test_also_for_a_real_voice(shared):
    folder = shared / "data/svd/audio"
    assert_praat_agrees(folder / "1-a_n.flac", folder / "1-phrase.flac")


@pytest.mark.parametrize(
    ("voice", "reason"),
    [
        ({"pitch": 45, "jitter": 0.03}, "the pitch is under Praat's floor of 75 Hz"),
        ({"hnr": -np.inf}, "under 0.1 s is voiced"),
    ],
)
def test_no_cycles_are_reported_where_praat_cannot_follow_them(record, voice, reason):
    (finding,) = analyze([record("a.wav", **voice)], task="vowel").answers
    for name in ("praat_f0", "praat_jitter", "shimmer", "hnr"):
        assert finding.measures[name] == Measure(reason=reason)
    assert finding.measures["cpps"].value > 0


def test_avqi_needs_its_band(record):
    held, _ = analyze([record("a.wav"), record("s.wav", "speech", duration=1)]).answers
    assert held.measures["avqi"].reason.startswith("needs a band of 10 kHz")


def test_avqi_joins_recordings_of_two_rates(record):
    files = [record("a.wav", rate=48_000), record("s.wav", "speech", duration=1, rate=44_100)]
    assert analyze(files).answers[0].measures["avqi"].value < 4


@pytest.mark.usefixtures("without_praat")
def test_without_the_extra_the_rest_works(record):
    (finding,) = analyze([record("a.wav")]).answers
    assert finding.praat is None
    assert all(finding.measures[name].value is not None for name in AMPEX)
    assert all("praat-parselmouth" in finding.measures[name].reason for name in PRAAT)
