import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import soundfile
import soxr
import torch
from sklearn.metrics import confusion_matrix, roc_auc_score
from typer.testing import CliRunner

import voicefed
from voicefed.analysis.analysing import analyze
from voicefed.cli import app
from voicefed.errors import ModelError
from voicefed.evaluation.card import write_card
from voicefed.evaluation.summary import verdict
from voicefed.features.encoders import whisper
from voicefed.models.fusion import Fused, Fusion


@pytest.fixture(scope="module")
def saved(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    trained.save(folder)
    return folder


def test_evaluate_equals_scikit_learn_on_what_predict_says(trained, corpus):
    manifest = corpus[2]
    report = voicefed.evaluate(trained.model, manifest)
    answers = voicefed.predict(trained.model, manifest)
    visits = {
        answer.visit_id: (recording.label == "pathological", answer.visit_p_pathological)
        for recording, answer in zip(manifest.recordings, answers, strict=True)
    }
    truth, probabilities = map(np.array, zip(*visits.values(), strict=True))
    assert report.screening.auc == pytest.approx(roc_auc_score(truth, probabilities), abs=2e-3)
    flagged = probabilities >= report.threshold
    assert report.screening.confusion == confusion_matrix(truth, flagged).tolist()
    assert not report.training_data
    assert [each.visit_label == "pathological" for each in answers[::2]] == flagged.tolist()
    assert all(
        (each.visit_diagnosis is None) == (each.visit_label == "healthy") for each in answers
    )
    for answer in answers:
        assert list(answer.probabilities) == ["healthy", "breathy", "rough", "tremor"]
        assert sum(answer.probabilities.values()) == pytest.approx(1)
        assert (answer.diagnosis is None) == (answer.label == "healthy")


def test_evaluating_on_the_training_set_says_so(trained, pooled, corpus, monkeypatch, tmp_path):
    some = replace(pooled, recordings=pooled.recordings[:4] + corpus[2].recordings)
    assert voicefed.evaluate(trained.model, some).training_data
    monkeypatch.setenv("VOICEFED_CACHE", str(tmp_path))  # as on another machine
    assert voicefed.evaluate(trained.model, pooled).training_data


def test_the_training_set_is_known_on_other_hardware(corpus, quick_study, monkeypatch, tmp_path):
    monkeypatch.setattr(whisper, "gains_from_bfloat16", lambda device: True)
    model = voicefed.train(corpus[0], quick_study(features={"encoder": "whisper-tiny"})).model
    monkeypatch.setattr(whisper, "gains_from_bfloat16", lambda device: False)
    monkeypatch.setenv("VOICEFED_CACHE", str(tmp_path))
    assert voicefed.evaluate(model, corpus[0]).training_data
    few = replace(corpus[1], recordings=corpus[1].recordings[:20])
    assert not voicefed.evaluate(model, few).training_data


def test_a_model_file_needs_no_cache_and_takes_audio_from_memory(
    corpus, quick_study, tmp_path, monkeypatch
):
    result = voicefed.train(corpus[0], quick_study(features={"encoder": "whisper-tiny"}))
    result.save(tmp_path)
    monkeypatch.setenv("VOICEFED_CACHE", str(tmp_path / "unused"))
    path = corpus[2].recordings[0].path
    (loaded,) = voicefed.predict(voicefed.Model.load(tmp_path), path.read_bytes())
    assert loaded.probabilities == voicefed.predict(result.model, path)[0].probabilities
    assert not (tmp_path / "unused").exists()


def test_what_the_model_never_learned_from_gets_no_label(pooled, quick_study, tmp_path):
    model = voicefed.train(pooled, quick_study(inclusion={"tasks": ["vowel"]})).model
    vowel, speech = pooled.recordings[:2]
    samples, rate = soundfile.read(vowel.path)
    soundfile.write(tmp_path / "phone.wav", soxr.resample(samples, rate, 8000), 8000)
    narrow, other = voicefed.predict(model, [tmp_path / "phone.wav", speech.path])
    assert (narrow.label, narrow.p_pathological, other.label) == (None, None, None)
    assert "narrow_band" in narrow.quality
    assert "other_task" in other.quality
    assert voicefed.predict(model, speech.path, task="vowel")[0].label is not None


def test_age_and_sex_are_inputs_only_where_the_study_says_so(pooled, quick_study, trained):
    def probabilities(model):
        rows = tuple(replace(pooled.recordings[0], age=age) for age in (20, 80, None))
        answers = voicefed.predict(model, replace(pooled, recordings=rows))
        return [answer.p_pathological for answer in answers]

    young, old, unknown = probabilities(trained.model)
    assert young == old == unknown
    aged = tuple(replace(r, age=r.age + 20 * (r.label != "healthy")) for r in pooled.recordings)
    study = quick_study(features={"age_and_sex": True})
    model = voicefed.train(replace(pooled, recordings=aged), study).model
    young, old, unknown = probabilities(model)
    assert old > young + 0.1
    assert unknown is None

    row = pooled.recordings[0]
    (finding,) = analyze(replace(pooled, recordings=(row,)), model).answers
    why = voicefed.explain(model, row.path, row.task, age=row.age, sex=row.sex)
    assert finding.result.stretches == why.stretches != []


def test_a_stated_sensitivity_moves_the_threshold(pooled, quick_study, trained):
    report = voicefed.train(pooled, quick_study(evaluation={"sensitivity": 0.95})).report
    assert report.threshold < trained.report.threshold
    assert report.screening.sensitivity > trained.report.screening.sensitivity


def test_a_diagnosis_is_uncertain_unless_it_stands_out():
    fusion = Fusion(3)
    fusion.slope[:] = 1
    logits = torch.tensor([[0, 2.0, 0], [0, 1.0, 1.1], [0, 2.0, 0]])[:, None].expand(-1, 4, -1)
    decisions = fusion.decide(Fused(torch.tensor([1.0, 1, -0.1])[:, None].expand(-1, 4), logits))
    assert decisions.likeliest[:, 0].tolist() == [1, 2, 0]
    assert decisions.stands_out[:, 0].tolist() == [True, False, True]
    assert decisions.shares[2, 0, 0] > 0.8  # a near miss keeps the classifier's evidence


def test_damaged_foreign_and_future_model_files_are_refused(saved, tmp_path):
    whole = (saved / "model.safetensors").read_bytes()
    for content, message in (
        (whole[:-100], "not a whole voicefed model"),
        (safetensors.torch.save({"a": torch.ones(1)}), "not a whole voicefed model"),
        (whole.replace(rb"{\"format\":1", rb"{\"format\":9", 1), "Upgrade voicefed"),
    ):
        (tmp_path / "model.safetensors").write_bytes(content)
        with pytest.raises(ModelError, match=message):
            voicefed.Model.load(tmp_path)


def test_the_card_marks_synthetic_voices_and_keeps_names_as_text(trained):
    sites = {"<b>[a](b)|x": trained.report.sites["local"]}
    report = trained.report.model_copy(update={"sites": sites, "gain_over_age_sex": (-0.1, 0.1)})
    card = write_card(report, trained.model.study)
    assert r"| \<b\>\[a\](b)\|x |" in card
    assert "synthetic voices" in card
    assert "does not beat age and sex" in card
    assert report.study_hash in card


def test_predict_scores_the_other_files_when_one_is_refused(saved, corpus, tmp_path):
    good, bad = corpus[2].recordings[0].path, tmp_path / "missing.wav"
    result = CliRunner().invoke(app, ["predict", str(saved), str(bad), str(good), "--json"])
    refused, scored = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 1
    assert list(refused) == ["path", "error"]
    assert {"p_pathological", "label", "diagnosis", "probabilities", "quality"} < set(scored)


def test_train_and_evaluate_print_the_same_shape(corpus, tmp_path):
    study = tmp_path / "study.toml"
    study.write_text('[features]\nencoder = "none"\n[screener]\nrounds = 0\n')
    arguments = ["train", str(corpus[0].path), "--study", str(study), "--out", str(tmp_path)]
    assert "synthetic" in CliRunner().invoke(app, arguments).stdout
    printed = CliRunner().invoke(app, ["evaluate", str(tmp_path), str(corpus[1].path), "--json"])
    assert (
        json.loads(printed.stdout).keys()
        == json.loads((tmp_path / "report.json").read_text()).keys()
    )


def test_a_failure_is_a_message_and_needs_no_torch(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "voicefed", "train", "\x1b[2J.csv"]
    done = subprocess.run([*command, "--out", tmp_path], capture_output=True, text=True)
    assert done.returncode == 1
    assert r"Error: \x1b[2J.csv" in done.stderr
    assert "Traceback" not in done.stderr
    assert "torch" not in done.stderr


def test_a_task_that_taught_the_model_nothing_gets_no_label(saved, corpus):
    model = voicefed.Model.load(saved)
    model.scorer.fusion.screening_weights[1] = 0
    vowel, speech = voicefed.predict(model, [each.path for each in corpus[2].recordings[:2]])
    assert vowel.label is not None
    assert (speech.label, speech.quality) == (None, ["nothing_learned"])


def test_more_takes_of_a_task_add_no_confidence_but_a_second_task_does():
    fused = Fused(torch.ones(6, 1), torch.zeros(6, 1, 0))
    visits, tasks = torch.tensor([0, 1, 1, 1, 2, 2]), torch.tensor([0, 0, 0, 0, 0, 1])
    assert fused.by_visit(visits, tasks).screening[:, 0].tolist() == pytest.approx([1, 1, 2**0.5])


def test_any_name_of_a_file_stays_text(saved, corpus, tmp_path):
    odd = tmp_path / os.fsdecode(b"\x1b[2J M\xfcller.wav")  # the second is not UTF-8
    shutil.copy(corpus[2].recordings[0].path, odd)
    arguments = ["predict", str(saved), str(odd), f"{odd}.absent"]
    words = CliRunner().invoke(app, arguments).stdout
    assert (words.count(r"\x1b[2J M?ller.wav"), "\x1b" in words) == (2, False)
    lines = CliRunner().invoke(app, [*arguments, "--json"]).stdout.splitlines()
    assert ["error" in json.loads(line) for line in lines] == [False, True]


def test_a_model_that_may_not_be_read_is_not_called_damaged(saved, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # the tests may run as root
    with pytest.raises(ModelError, match="permission denied"):
        voicefed.Model.load(saved)


@pytest.mark.parametrize("stated", [{"age": float("nan")}, {"age": -1}, {"sex": "female"}])
def test_an_impossible_age_or_sex_is_refused(trained, stated):
    with pytest.raises(voicefed.VoicefedError, match=next(iter(stated))):
        voicefed.LiveStream(trained.model, 16_000, **stated)
    with pytest.raises(voicefed.VoicefedError, match=next(iter(stated))):
        voicefed.explain(trained.model, b"", **stated)


def test_a_model_no_better_than_chance_beats_no_baseline(trained):
    report = trained.report.model_copy(update={"gain_over_age_sex": (0.1, 0.3)}, deep=True)
    assert verdict(report).startswith("The model beats")
    report.screening.intervals["auc"] = (0.4, 0.6)
    assert verdict(report).startswith("The model does not beat")
