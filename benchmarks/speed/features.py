"""Features on one core, for every fifteenth recording of the manifest."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import librosa
import opensmile
import python_speech_features as psf
import soundfile
import torch
import torchaudio
from benchmarks.speed.limit import product_seconds
from benchmarks.speed.rows import OURS, Row, side_by_side
from threadpoolctl import threadpool_limits

import voicefed
from voicefed.audio.preparation import prepare
from voicefed.audio.reading import read_audio
from voicefed.features.extractor import Extractor
from voicefed.features.handcrafted import Handcrafted
from voicefed.features.settings import FeatureSettings
from voicefed.training.resolution import resolve
from voicefed.units import Samples

RATE, BAND = 16000, 8000
BATCH = 16  # recordings; about as many as a site's thread takes at a time


def rows(manifest: Path) -> Iterator[Row]:
    paths = [each.path for each in voicefed.read_manifest(manifest).recordings[::15]]
    with threadpool_limits(1), torch.no_grad():
        yield from _handcrafted([_load(path) for path in paths])
        yield _from_files(paths)


def _load(path: Path) -> Samples:
    return prepare(read_audio(path), band=BAND, rate=RATE)


def _each(work: Callable, items: Sequence) -> Callable[[], object]:
    return lambda: deque(map(work, items), maxlen=0)


def _handcrafted(clips: list[Samples]) -> Iterator[Row]:
    ours, tensors = Handcrafted(RATE, RATE / 2), [torch.from_numpy(clip) for clip in clips]
    spectrum = {"n_fft": 512, "win_length": 400, "hop_length": 160, "n_mels": 26}
    torch_mfcc = torchaudio.transforms.MFCC(RATE, 13, log_mels=True, melkwargs=spectrum)
    frames = [torch.zeros(len(clip) // 160, 512) for clip in clips]
    taken = side_by_side(
        {
            OURS: _each(ours, clips),
            "MFCC": _each(Handcrafted(RATE, RATE / 2, centroids=False), clips),
            "torchaudio": _each(torch_mfcc, tensors),
            "librosa": _each(
                lambda clip: librosa.feature.mfcc(y=clip, sr=RATE, n_mfcc=13, **spectrum), clips
            ),
            "python_speech_features": _each(
                lambda clip: (psf.mfcc(clip), psf.logfbank(clip), psf.ssc(clip)), clips
            ),
            "limit": _each(torch.fft.rfft, frames),
        },
        repeats=7,
    )
    row = partial(
        Row,
        limit=("the Fourier transforms alone", taken["limit"]),
        audio=sum(map(len, clips)) / RATE,
    )
    yield row(
        "MFCC from 16 kHz samples",
        ours=taken["MFCC"],
        peers={name: taken[name] for name in ("torchaudio", "librosa")},
    )
    yield row(
        "All three views",
        ours=taken[OURS],
        peers={"python_speech_features": taken["python_speech_features"]},
    )


def _from_files(paths: list[Path]) -> Row:
    inputs = resolve(voicefed.Study())
    settings = FeatureSettings.of(inputs.study, BAND)
    extractor = Extractor(settings, inputs.encoder, torch.device("cpu"))
    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02)
    batches = [paths[start : start + BATCH] for start in range(0, len(paths), BATCH)]
    taken = side_by_side(
        {
            OURS: _each(lambda batch: extractor(list(map(_load, batch))), batches),
            "openSMILE eGeMAPS": _each(smile.process_file, paths),
            "decoding": _each(partial(soundfile.read, dtype="int16"), paths),
        },
        repeats=5,
    )
    encoder, signals = extractor.encoder, 1 + settings.voice_source
    frames = signals * sum(len(_load(path)) for path in paths) / 320
    stem = 2 * encoder.conv1.weight.numel() + encoder.conv2.weight.numel()
    block = sum(each.numel() for each in encoder.layers.parameters())
    products = product_seconds(2 * frames * stem, torch.float32)
    products += product_seconds(2 * frames * block, getattr(torch, extractor.precision))
    return Row(
        "Default features from files",
        ours=taken.pop(OURS),
        limit=("decoding and the matrix products", taken.pop("decoding") + products),
        peers=taken,
        audio=sum(soundfile.info(path).duration for path in paths),
    )
