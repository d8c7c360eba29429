"""One voice as clinics, phones and browsers save it, scored by a model of real recordings."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

import voicefed
from voicefed.features.encoders import whisper

SAME = 0.03
ROUNDING = 1e-3  # kernels round differently on different numbers of threads
NARROW = voicefed.Study(classes=(), features={"encoder": "none"}, screener={"rounds": 1})


@pytest.fixture(scope="module")
def svd(shared):
    return voicefed.read_manifest(shared / "data/svd/recordings.csv")


@pytest.fixture(scope="module")
def model(svd):
    """The default model but for its diagnoses and folds, on a third of the speakers."""
    rows = tuple(each for each in svd.recordings if int(each.speaker_id) % 3 == 0)
    study = voicefed.Study(classes=(), evaluation={"folds": 2})
    result = voicefed.train(replace(svd, recordings=rows), study)
    assert result.report.screening.auc > 0.8
    return result.model


def test_every_input_has_its_expected_outcome(shared, model, subtests):
    folder = shared / "inputs"
    (reference,) = voicefed.predict(model, folder / "reference.wav")
    with (folder / "expected.csv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    answers = voicefed.predict(model, [folder / row["file"] for row in rows])
    for row, answer in zip(rows, answers, strict=True):
        expected = row["expected"]
        with subtests.test(row["file"]):
            if expected.startswith("refused"):
                assert expected.removeprefix("refused: ") in answer.error
            elif "quality report says" in expected:
                assert expected.split("says ")[1].replace(" ", "_") in answer.quality
            elif "same result as" in expected:
                narrow = voicefed.train(shared / "data/voiced/recordings.csv", NARROW).model
                pair = [folder / row["file"], folder / expected.split()[-1]]
                ours, twin = (each.p_pathological for each in voicefed.predict(narrow, pair))
                assert abs(ours - twin) <= SAME
            elif "finite" in expected:
                assert 0 < answer.p_pathological < 1
            else:
                within = SAME if "same result" in expected else ROUNDING
                assert answer.p_pathological == pytest.approx(reference.p_pathological, abs=within)


def test_other_recordings_give_the_same_result_in_any_form(svd, model):
    def saved(samples, rate):
        file = io.BytesIO()
        soundfile.write(file, samples, rate, "FLOAT", format="WAV")
        return file.getvalue()

    unheard = [each for each in svd.recordings if int(each.speaker_id) % 3][::100]
    room = np.random.default_rng(0).normal(0, 2e-4, 100_123)
    for recording in unheard:
        samples, rate = soundfile.read(recording.path)
        forms = [
            recording.path,
            saved(samples / 20, rate),
            saved(samples + 0.1, rate),
            saved(resample_poly(samples, 441, 500), 44100),
            saved(resample_poly(samples, 8, 25), 16000),
            saved(np.r_[room, samples, room], rate),
            saved(np.c_[samples, -samples], rate),
        ]
        original, *copies = (each.p_pathological for each in voicefed.predict(model, forms))
        assert copies == pytest.approx([original] * len(copies), abs=SAME)


def test_scores_are_within_a_hundredth_with_and_without_bfloat16(svd, model, monkeypatch):
    def scores(supported):
        monkeypatch.setattr(whisper, "gains_from_bfloat16", lambda device: supported)
        answers = voicefed.predict(replace(model), [each.path for each in svd.recordings[::40]])
        return np.array([each.p_pathological for each in answers])

    assert 0 < abs(scores(True) - scores(False)).max() < 0.01


def test_tasks_are_inferred_from_real_recordings(svd, model):
    some = svd.recordings[::17]
    answers = voicefed.predict(model, [each.path for each in some])
    assert [each.task for each in answers] == [each.task for each in some]
