import json
import tracemalloc
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import soxr
import torch
from scipy.special import expit, logit
from typer.testing import CliRunner

import voicefed
from voicefed.analysis.analysing import analyze_contents
from voicefed.audio.preparation import prepare
from voicefed.audio.reading import Audio
from voicefed.cli import app
from voicefed.manifest.recording import Manifest, Recording
from voicefed.manifest.writing import write_manifest
from voicefed.measures import praat
from voicefed.prediction.judging import fuse
from voicefed.synthetic.sounds import sound
from voicefed.synthetic.voice import RATE, Voice, sustained_vowel


@pytest.fixture(scope="module")
def answer(model, saved, day):
    return voicefed.predict(model, saved(day))[0]


def spans(answer):
    return [(round(each.start), round(each.end)) for each in answer.timeline]


def test_the_timeline_holds_the_voices_and_the_result_is_their_mean(answer):
    assert spans(answer) == [(12, 22), (22, 28), (36, 42)]
    odds = logit([each.p_pathological for each in answer.timeline])
    assert odds[2] > odds[:2].max() + 1
    lengths = [each.end - each.start for each in answer.timeline]
    assert logit(answer.p_pathological) == pytest.approx(
        np.average(odds, weights=lengths), abs=1e-4
    )
    assert (answer.measures.duration, answer.task, answer.scored_whole) == (45, "speech", False)


@pytest.mark.parametrize("chunks", [1, 7, 3000])
def test_a_stream_in_any_chunks_agrees_with_the_file(model, day, answer, chunks):
    edges = np.random.default_rng(0).integers(len(day), size=chunks - 1)
    stream, windows, threads = voicefed.LiveStream(model, RATE), [], torch.get_num_threads()
    for start, stop in pairwise([0, 0, 1, *np.sort(edges), len(day)]):
        chunk = day[start:stop].copy()
        windows += stream.feed(chunk)
        chunk[:] = 0  # as a sound card reuses its buffer
    assert windows == answer.timeline
    assert stream.finish() == answer.model_copy(update={"path": "<stream>"})
    assert torch.get_num_threads() == threads


def test_a_short_recording_is_scored_as_in_training_from_a_file_or_a_stream(model, saved, talk):
    model = replace(model, speech_length=20)
    integers = (32767 * np.r_[talk(12), np.zeros(5 * RATE), talk(8)]).astype(np.int16)
    samples, settings = integers / np.float32(32768), model.scorer.features
    prepared = prepare(Audio(samples, RATE, False), band=settings.band, rate=settings.rate)
    fused = fuse(model, Recording(None), model.extractor([prepared]), "speech")
    stream = voicefed.LiveStream(model, RATE)
    assert stream.feed(integers) == []
    for each in (stream.finish(), *voicefed.predict(model, saved(samples))):
        assert each.p_pathological == model.scorer.fusion.decide(fused).probability[0, 0]
        assert (spans(each), each.scored_whole) == ([(0, 25)], True)


def test_the_score_does_not_jump_where_windows_begin(model, saved, talk):
    samples = talk(31, hoarse=True)
    under, over = voicefed.predict(model, [saved(samples[: 30 * RATE]), saved(samples)])
    assert (under.scored_whole, over.scored_whole) == (True, False)
    assert logit(over.p_pathological) == pytest.approx(logit(under.p_pathological), abs=0.2)


def test_music_in_a_short_recording_is_left_out_too(model, saved, day, answer):
    (short,) = voicefed.predict(model, saved(day[28 * RATE :]))
    assert spans(short) == [(8, 14)]
    assert short.p_pathological == pytest.approx(answer.timeline[-1].p_pathological)


def test_the_microphone_is_found_after_a_silent_start(model, saved, day, answer):
    for stereo in (np.c_[0 * day, day], np.c_[day, -day], 32768 * np.c_[day, day]):
        (found,) = voicefed.predict(model, saved(stereo))
        assert spans(found) == spans(answer)
        assert found.p_pathological == pytest.approx(answer.p_pathological, abs=1e-3)


def test_a_long_recording_is_refused_or_flagged_as_a_short_one_is(model, saved, day):
    files = [saved(np.r_[day, np.nan]), saved(0 * day), saved(soxr.resample(day, RATE, 8000), 8000)]
    damaged, silent, narrow = voicefed.predict(model, files)
    assert damaged.error.startswith("not finite")
    assert silent.error.startswith("no signal")
    assert (narrow.label, narrow.quality) == (None, ["narrow_band"])
    assert [each.p_pathological for each in narrow.timeline] == [None] * 3


def test_a_bad_chunk_is_named_and_harms_nothing(model, talk):
    stream, clean = voicefed.LiveStream(model, RATE), voicefed.LiveStream(model, RATE)
    with pytest.raises(voicefed.VoicefedError, match="too short"):
        stream.finish()
    stream.feed(talk(2))
    clean.feed(talk(2))
    for chunk, cause in ((b"ab", "not audio"), ([np.nan], "not finite"), ([[0.0, 0]], "2 channel")):
        with pytest.raises(voicefed.VoicefedError, match=cause):
            stream.feed(chunk)
    assert stream.finish() == clean.finish()
    with pytest.raises(voicefed.VoicefedError, match="finished"):
        stream.feed([0.0])
    with pytest.raises(voicefed.VoicefedError, match="sample rate"):
        voicefed.LiveStream(model, 16)


def test_a_stream_keeps_no_sound_that_it_has_scored(model, day):
    stream, held = voicefed.LiveStream(model, RATE), []
    tracemalloc.start()
    try:
        for _ in range(3):
            stream.feed(day)
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[2] - held[0] < day.nbytes / 10


def test_the_command_prints_timelines_and_counts_only_voices_in_a_visit(
    model, saved, day, answer, tmp_path
):
    (tmp_path / "model.safetensors").write_bytes(model.to_bytes())
    paths = [tmp_path / "day.wav", tmp_path / "hum.wav"]
    for path, samples in zip(paths, (day, sound("hum", duration=40)), strict=True):
        path.write_bytes(saved(samples))
    printed = CliRunner().invoke(app, ["predict", str(tmp_path), *map(str, paths)])
    overall, *windows, hum = printed.stdout.splitlines()
    assert printed.exit_code == 0
    assert "0:00:22 of voice in 0:00:45" in overall
    assert windows[2].startswith("  0:00:36 to 0:00:42  speech  pathological")
    assert "No voice found" in hum

    row = Recording(paths[0], speaker_id="a", visit_id="a1", label="healthy", task="speech")
    write_manifest(tmp_path / "visit.csv", [row, replace(row, path=paths[1])])
    arguments = ["predict", str(tmp_path), "--manifest", str(tmp_path / "visit.csv"), "--json"]
    long, hum = map(json.loads, CliRunner().invoke(app, arguments).stdout.splitlines())
    assert long["timeline"] == answer.model_dump()["timeline"]
    assert (hum["p_pathological"], hum["timeline"]) == (None, [])
    assert hum["visit_p_pathological"] == pytest.approx(answer.p_pathological)


def test_analyze_gives_the_result_of_predict_for_a_vowel_followed_by_speech(
    model, saved, talk, monkeypatch
):
    monkeypatch.setattr(praat, "find_spec", lambda name: None)
    vowel = sustained_vowel(Voice(jitter=0.04, hnr=5), duration=10)
    content = saved(np.r_[vowel, np.zeros(3 * RATE), talk(20)])
    (expected,) = voicefed.predict(model, content)
    assert {each.task for each in expected.timeline} == {"vowel", "speech"}
    (finding,) = analyze_contents([(Recording(Path("a.wav")), content)], model).answers
    assert finding.result.p_pathological == expected.p_pathological


def test_long_speech_is_scored_in_pieces_of_the_length_that_the_model_knows(
    model, saved, talk, tmp_path
):
    assert 0.5 < model.speech_length < 3
    (tmp_path / "model").write_bytes(replace(model, speech_length=1).to_bytes())
    model, sentences = voicefed.Model.load(tmp_path / "model"), np.split(talk(4), 4)
    paused = np.concatenate([*sentences[:2], np.zeros(3 * RATE), *sentences[2:]])
    files = [saved(each) for each in (*sentences, paused)]
    *alone, together = logit([each.p_pathological for each in voicefed.predict(model, files)])
    (uncut,) = voicefed.predict(replace(model, speech_length=None), files[-1])
    assert together == pytest.approx(np.mean(alone), abs=0.5)
    assert logit(uncut.p_pathological) != pytest.approx(np.mean(alone), abs=0.5)

    stream = voicefed.LiveStream(model, RATE)
    stream.feed(paused)
    assert logit(stream.finish().p_pathological) == pytest.approx(together, abs=1e-3)
    (tmp_path / "a.wav").write_bytes(files[-1])
    row = Recording(tmp_path / "a.wav", speaker_id="a", label="healthy")
    report = voicefed.evaluate(model, Manifest(tmp_path, (row,)))
    assert report.screening.calibration_error == pytest.approx(expit(together), rel=1e-2)
