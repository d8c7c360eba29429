"""Scoring one recording of three seconds, with the model loaded and from the shell."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import soundfile
from benchmarks.speed.rows import OURS, Row, side_by_side
from threadpoolctl import threadpool_limits

import voicefed
from voicefed.audio.reading import read_audio
from voicefed.prediction.whole import prepare_window

SECONDS = 3
IMPORT = "`import torch`"


def rows(manifest: Path) -> Iterator[Row]:
    whole = voicefed.read_manifest(manifest)
    # The default networks, on fewer speakers: scoring costs the same whatever they learned.
    study = voicefed.Study().with_classes([whole])
    result = voicefed.train(replace(whole, recordings=whole.recordings[::9]), study)
    path = min(
        (each.path for each in whole.recordings if each.task == "speech"),
        key=lambda path: abs(soundfile.info(path).duration - SECONDS),
    )
    with tempfile.TemporaryDirectory() as out:
        result.save(out)
        model = voicefed.Model.load(out)
        (answer,) = voicefed.predict(model, path)
        assert answer.label, answer
        prepared = prepare_window(model, read_audio(path))[1]
        jobs = {
            OURS: partial(voicefed.predict, model, path),
            "features": partial(model.extractor, [prepared]),
        }
        with threadpool_limits(1, "blas"):  # as `predict` does
            taken = side_by_side(jobs, repeats=31)
        yield Row(
            "Scoring a 3 s recording, loaded",
            taken[OURS],
            peers={},
            limit=("its features alone", taken["features"]),
            audio=soundfile.info(path).duration,
        )
        python = partial(_run, sys.executable)
        jobs = {
            OURS: partial(python, "-m", "voicefed", "predict", out, path),
            IMPORT: partial(python, "-c", "import torch"),
        }
        taken = side_by_side(jobs, repeats=5)
        yield Row("The same from the shell", taken[OURS], peers={}, limit=(IMPORT, taken[IMPORT]))


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, capture_output=True)
