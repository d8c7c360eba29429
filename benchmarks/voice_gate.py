"""How many voices the gate turns away, and how many other sounds it lets through.

python benchmarks/voice_gate.py DATA /usr/share [--fit]

DATA holds a folder with a `recordings.csv` for each corpus. The other sounds come from Debian's
fluidsynth, fluid-soundfont-gm, sonic-pi-samples, lmms-common, sound-theme-freedesktop,
asterisk-moh-opsound-wav, asterisk-core-sounds-en-wav and pocketsphinx-testdata.
`--fit` first replaces the gate's weights with ones fitted on the part called "fit".
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import safetensors.numpy
import soxr
from gate_sounds import Clip, others, voices, whispers
from scipy import signal
from sklearn.neural_network import MLPClassifier
from tables import print_table

from voicefed.audio.reading import Audio
from voicefed.detection import gate
from voicefed.detection.cues import RATE, cues
from voicefed.detection.passages import all_voice, any_window, sounding_odds
from voicefed.synthetic.sounds import sound
from voicefed.units import Floats, Samples

NOISES = [sound(f"{colour} noise", duration=20) for colour in ("white", "pink", "brown")]


def disturbed(samples: Samples, random: np.random.Generator) -> Samples:
    """About a second of it, from another speaker, room, microphone or line."""
    length = min(len(samples), round(RATE * random.choice([0.25, 0.5, 0.8, 1, 1, 1, 1, 1.3])))
    start = random.integers(len(samples) - length + 1)
    cell = samples[start : start + length]
    if random.random() < 0.5:
        cell = soxr.resample(cell, RATE, RATE * random.uniform(0.85, 1.1), quality="LQ")
    if random.random() < 0.25:
        echoes = random.normal(size=3000) * np.exp(-np.arange(3000) / random.uniform(150, 600))
        echoes[0] = np.linalg.norm(echoes) * random.uniform(1, 4)
        cell = signal.fftconvolve(cell, echoes)[: len(cell)]
    if random.random() < 0.5:
        tilt = [1, -random.uniform(0, 0.9)]
        cell = signal.lfilter(*((tilt, [1]) if random.random() < 0.6 else ([1], tilt)), cell)
    if random.random() < 0.2:
        cell = signal.lfilter(*signal.butter(3, random.uniform(100, 350), "high", fs=RATE), cell)
    if random.random() < 0.1:
        cell = cell.clip(*np.quantile(cell, [0.1, 0.9]))
    level, missing = cell.std(), max(0, RATE - len(cell))
    if random.random() < 0.4:  # a cell of a long recording may hold only a sound's start or end
        cell = np.pad(cell, random.permutation([0, missing]))
    if random.random() < 0.5:
        noise = NOISES[random.integers(3)][random.integers(18 * RATE) :][: len(cell)]
        cell = cell + noise * level / noise.std() * 10 ** -random.uniform(0.5, 2)
    return np.asarray(cell, np.float32)


def examples(clips: Iterable[Clip], per_second: float, seed: int) -> Floats:
    random, rows = np.random.default_rng(seed), []
    for kind, _, audio in (clip for clip in clips if clip.part == "fit"):
        samples = audio.samples[audio.span]
        if len(samples) < 0.15 * audio.rate:
            continue
        samples = soxr.resample(samples, audio.rate, RATE)
        count = round(per_second * np.clip(len(samples) / RATE, 1, 4))
        count *= 3 if kind.startswith(("uams", "Sonic")) else 1  # the scarce kinds
        parts = gate.cells(samples, RATE) + [disturbed(samples, random) for _ in range(count)]
        rows += [cues(part, RATE) for part in parts if part.std() > 0.05 * samples.std()]
    return np.array(rows)


def fit(voiced: Floats, other: Floats) -> None:
    """The mean of several small networks' log odds, stored as one wider network."""
    rows, labels = np.r_[voiced, other], np.r_[np.ones(len(voiced)), np.zeros(len(other))]
    mean, deviation = rows.mean(axis=0), rows.std(axis=0)
    scaled = ((rows - mean) / deviation).clip(-gate.OUTLIER, gate.OUTLIER).astype(np.float32)
    networks = [
        MLPClassifier((64,), alpha=0.01, max_iter=60, random_state=seed).fit(scaled, labels)
        for seed in range(4)
    ]
    weights = {
        "mean": mean,
        "deviation": deviation,
        "hidden": np.hstack([each.coefs_[0] for each in networks]),
        "hidden_bias": np.hstack([each.intercepts_[0] for each in networks]),
        "output": np.hstack([each.coefs_[1][:, 0] for each in networks]) / len(networks),
        "output_bias": np.mean([each.intercepts_[1] for each in networks], axis=0),
    }
    tensors = {name: np.ascontiguousarray(each, np.float32) for name, each in weights.items()}
    Path(str(gate.WEIGHTS)).write_bytes(safetensors.numpy.save(tensors, {"format": "1"}))


def passes(audio: Audio) -> bool:
    """Whether `predict` would score any of it."""
    if all_voice(sounding_odds(audio)):
        return True
    starts = range(0, len(audio.samples), audio.rate)
    odds = [gate.voice_odds(audio.samples[at : at + audio.rate], audio.rate) for at in starts]
    return any_window(odds)


def errors(clips: Iterable[Clip], *, voice: bool) -> Iterator[list[str]]:
    wrong: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for kind, part, audio in clips:
        wrong[kind][part].append(passes(audio) != voice)
    for kind, parts in sorted(wrong.items()):
        counts = (parts[part] for part in ("fit", "tune", "test", "unseen"))
        yield [kind, *(f"{sum(each)} of {len(each)}" if each else "" for each in counts)]


if __name__ == "__main__":
    data, share = map(Path, sys.argv[1:3])
    if "--fit" in sys.argv:
        spoken = examples(voices(data, share), 4, seed=0)
        whispered = examples(whispers(data, ("fit",)), 4, seed=2)
        fit(np.r_[spoken, whispered], examples(others(share), 4, seed=1))
    header = ["Fit", "Tune", "Test", "Unseen"]
    every_voice = chain(voices(data, share), whispers(data))
    print_table(["Voices turned away", *header], errors(every_voice, voice=True))
    print_table(["Other sounds let through", *header], errors(others(share), voice=False))
