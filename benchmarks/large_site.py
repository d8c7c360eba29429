"""A site with a manifest's recordings, and one with ten times as many.

    python benchmarks/large_site.py MANIFEST

Each joins a small second site in `voicefed simulate`, with the default models for a few rounds and
an empty cache. Then the larger gains ten recordings. The copies differ in gain and speaker id, so
none counts as a duplicate. Their accuracy means nothing.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import soundfile
from tables import print_table

import voicefed
from voicefed.features.encoders.store import fetch_encoder
from voicefed.manifest.recording import Recording
from voicefed.manifest.writing import write_manifest

TIMES, SMALL, ADDED = 10, 100, 10
STUDY = "screener.rounds = 1\nclassifier = {pretraining_rounds = 1, rounds = 1}\n"
HEADS_ONLY = "screener.rounds = 0\nclasses = []\n"
HEADER = ("Recordings", "Extracted", "Time", "The site's peak memory", "Its cache")


def copies(originals: Sequence[Recording], numbers: range, folder: Path) -> list[Recording]:
    made = []
    for index, recording in enumerate(originals):
        samples, rate = soundfile.read(recording.path, dtype="float32")
        for copy in numbers:
            path = folder / f"{index}-{copy}.wav"
            soundfile.write(path, samples * (1 - copy / 50), rate, "PCM_16")
            made.append(replace(recording, path=path, speaker_id=f"{recording.speaker_id}-{copy}"))
    return made


def simulate(folder: Path, recordings: list[Recording], study: str, cache: Path) -> list[str]:
    os.environ["VOICEFED_CACHE"] = str(cache)
    fetch_encoder("whisper-tiny")
    write_manifest(folder / "large.csv", recordings)
    (folder / "study.toml").write_text(study)
    before = {file: file.stat().st_mtime for file in cache.glob("features/*.safetensors")}
    sites = ("--site=large=large.csv", "--site=small=small.csv")
    command = ("-m", "voicefed", "simulate", *sites, "--study=study.toml", "--out=out")
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *command], cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error, OSError, IndexError):
            for child in process.children():
                if str(folder / "large.csv") in child.cmdline():
                    status = Path(f"/proc/{child.pid}/status").read_text()
                    peak = int(status.split("VmHWM:")[1].split()[0]) >> 10
        time.sleep(0.5)
    seconds = time.perf_counter() - started
    if process.returncode:
        sys.exit("The simulation failed.")
    entries = list(cache.glob("features/*.safetensors"))
    extracted = sum(file.stat().st_mtime != before.get(file) for file in entries)
    size = sum(file.stat().st_size for file in cache.glob("features/*")) >> 20
    cells = (f"{len(recordings):,}", f"{extracted:,}", f"{seconds:.0f} s")
    return [*cells, f"{peak:,} MB", f"{size:,} MB"]


def measure(originals: Sequence[Recording], folder: Path) -> Iterator[list[str]]:
    write_manifest(folder / "small.csv", copies(originals[:SMALL], range(TIMES, TIMES + 1), folder))
    large = copies(originals, range(TIMES), folder)
    yield simulate(folder, large[::TIMES], STUDY, folder / "usual")
    yield simulate(folder, large, STUDY, folder / "large")
    large += copies(originals[:ADDED], range(TIMES + 1, TIMES + 2), folder)
    yield simulate(folder, large, HEADS_ONLY, folder / "large")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(HEADER, measure(voicefed.read_manifest(sys.argv[1]).recordings, Path(scratch)))
