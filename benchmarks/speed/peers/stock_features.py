"""The default features, a file at a time, from `python_speech_features` and `transformers`."""

import math
import threading
from collections.abc import Sequence
from functools import cache
from statistics import mode

import python_speech_features
import torch
import torchaudio.functional
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d, gelu
from transformers import WhisperFeatureExtractor, WhisperModel

from voicefed.bands import passband
from voicefed.features.encoders.base import RATE
from voicefed.features.extractor import PIECE, Features
from voicefed.features.pooling import loudness_weights, statistics
from voicefed.features.settings import FRAMES_PER_STEP, FeatureSettings
from voicefed.features.source import voice_source
from voicefed.features.task import infer_task
from voicefed.units import Samples

WHISPER = "openai/whisper-tiny"
_LOADING = threading.Lock()  # a site may extract in several threads


@torch.no_grad()
def extract(clips: Sequence[Samples], settings: FeatureSettings) -> list[Features]:
    features = []
    for clip in clips:
        split = torch.from_numpy(clip).tensor_split(math.ceil(len(clip) / (PIECE * settings.rate)))
        pieces = [_extract(piece, settings) for piece in split]
        summary = torch.stack([piece.summary for piece in pieces]).mean(0)
        steps = torch.cat([piece.steps for piece in pieces])
        features.append(Features(summary, steps, mode(piece.task for piece in pieces)))
    return features


def _extract(clip: Tensor, settings: FeatureSettings) -> Features:
    options = {
        "samplerate": settings.rate,
        "nfft": 2 ** math.ceil(math.log2(0.025 * settings.rate)),
        "highfreq": passband(settings.band),
    }
    mfcc, fbank, ssc = (
        torch.from_numpy(getattr(python_speech_features, view)(clip.numpy(), **options)).float()
        for view in ("mfcc", "logfbank", "ssc")
    )
    clip = torchaudio.functional.resample(clip, settings.rate, RATE)
    frames = _whisper(clip.numpy())
    highest = passband(min(settings.band, RATE // 2))
    source = _whisper(voice_source(clip.numpy(), RATE, highest))
    summary = [
        statistics(torch.cat([mfcc, fbank, ssc / 1000], dim=1)),
        statistics(frames, loudness_weights(clip, RATE, len(frames))),
        statistics(source),
    ]
    count = len(mfcc) // FRAMES_PER_STEP
    steps = [
        mfcc[: count * FRAMES_PER_STEP].reshape(count, -1),
        adaptive_avg_pool1d(frames.chunk(2, dim=1)[1].T, count).T,
    ]
    return Features(torch.cat(summary), torch.cat(steps, dim=1).half(), infer_task(fbank.numpy()))


def _whisper(clip: Samples) -> Tensor:
    """The stem and the first block, on the clip's own length.

    The encoder's `forward` accepts only 30 s. That padding would give other features and cost the
    peer many times as much, so its layers are called one by one.
    """
    with _LOADING:
        front_end, model = _pretrained()
    mel = front_end(clip, sampling_rate=RATE, padding="longest", return_tensors="pt")
    encoder = model.encoder
    stem = gelu(encoder.conv2(gelu(encoder.conv1(mel.input_features)))).mT
    block = encoder.layers[0](stem + encoder.embed_positions.weight[: stem.shape[1]], None)
    return torch.cat([stem, block], dim=-1)[0]


@cache
def _pretrained() -> tuple[WhisperFeatureExtractor, WhisperModel]:
    return WhisperFeatureExtractor.from_pretrained(WHISPER), WhisperModel.from_pretrained(WHISPER)
