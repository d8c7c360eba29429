"""From prepared samples to the features that the models read."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d
from torchaudio.functional import resample

from voicefed.bands import passband
from voicefed.batching import by_length
from voicefed.features.encoders.base import RATE, Encoder
from voicefed.features.handcrafted import FineCepstra, Handcrafted
from voicefed.features.pooling import loudness_weights, statistics
from voicefed.features.settings import FRAMES_PER_STEP, FeatureSettings
from voicefed.features.source import voice_source
from voicefed.features.task import infer_task
from voicefed.units import Samples, Seconds, Task

PIECE: Seconds = 10  # attention costs the square of its length, so longer clips are cut up
BATCH: Seconds = 8  # encoded at once; more would not fit the processor's cache


@dataclass(frozen=True)
class Features:
    summary: Tensor  # [values]: statistics over time
    steps: Tensor  # [steps, values] in float16, a step for each 100 ms
    task: Task  # as it sounds


class Part(NamedTuple):
    summary: Tensor
    steps: Tensor


class Extractor:
    """Safe in threads. Each stage takes all clips in turn, which keeps its code in the cache."""

    def __init__(
        self, settings: FeatureSettings, encoder: Encoder | None, device: torch.device
    ) -> None:
        self.settings = settings
        self.device = device
        highest = passband(settings.band)
        self.handcrafted = Handcrafted(settings.rate, highest, centroids="ssc" in settings.views)
        self.fine_cepstra = None
        if "mfcc80" in settings.views:
            self.fine_cepstra = FineCepstra(settings.rate, highest)
        self.encoder = None if encoder is None else encoder.tuned_for(device)
        self.precision = "float32" if self.encoder is None else self.encoder.precision

    @torch.no_grad()
    def __call__(self, clips: Sequence[Samples]) -> list[Features]:
        """A long clip's summary is the mean of its pieces' summaries."""
        split = [self._split(clip) for clip in clips]
        extracted = iter(self._extract([piece for own in split for piece in own]))
        return [_join([next(extracted) for _ in own]) for own in split]

    def task(self, clip: Samples) -> Task:
        """The task that its features would have, for a small part of their cost."""
        return mode(infer_task(self.handcrafted(piece)["fbank"]) for piece in self._split(clip))

    def _split(self, clip: Samples) -> list[Samples]:
        count = -(-len(clip) // round(PIECE * self.settings.rate))
        return np.array_split(clip, count)

    def _extract(self, pieces: list[Samples]) -> list[Features]:
        all_views = [self.handcrafted(piece) for piece in pieces]
        tasks = [infer_task(views["fbank"]) for views in all_views]
        counts = [len(views["mfcc"]) // FRAMES_PER_STEP for views in all_views]
        parts = []
        if self.settings.views:
            parts.append(list(map(self._shallow, pieces, all_views, counts)))
        if self.encoder is not None:
            parts.append(self._deep(self.encoder, pieces, counts))
        return [
            Features(
                summary=torch.cat([part.summary for part in own]),
                steps=torch.cat([part.steps for part in own], dim=1).half(),
                task=task,
            )
            for task, *own in zip(tasks, *parts, strict=True)
        ]

    def _shallow(self, piece: Samples, views: dict[str, Samples], count: int) -> Part:
        if "ssc" in views:
            views["ssc"] /= 1000  # kilohertz, to suit float16 and sums of squares
        if self.fine_cepstra is not None:
            views["mfcc80"] = self.fine_cepstra(piece)[: len(views["mfcc"])]
        chosen = [torch.from_numpy(views[name]) for name in self.settings.views]
        steps = chosen[0][: count * FRAMES_PER_STEP].reshape(count, -1)
        return Part(statistics(torch.cat(chosen, dim=1)), steps)

    def _deep(self, encoder: Encoder, pieces: list[Samples], counts: list[int]) -> list[Part]:
        """The summary is of the voice, and then of its source."""
        voices = [resample(torch.from_numpy(each), self.settings.rate, RATE) for each in pieces]
        signals = [[voice] for voice in voices]
        if self.settings.voice_source:
            highest = passband(min(self.settings.band, RATE // 2))
            for own in signals:
                own.append(torch.from_numpy(voice_source(own[0].numpy(), RATE, highest)))
        parts = {}
        for batch in by_length([len(voice) for voice in voices], round(BATCH * RATE)):
            encoded = iter(encoder([each.to(self.device) for at in batch for each in signals[at]]))
            for at in batch:
                frames = torch.stack([next(encoded) for _ in signals[at]])
                weights = torch.ones_like(frames[..., 0])
                weights[0] = loudness_weights(voices[at], RATE, frames.shape[1])
                last = frames[None, :1, :, -encoder.last_layer :].permute(0, 3, 1, 2)
                steps = adaptive_avg_pool2d(last, (1, counts[at]))[0, :, 0].T
                parts[at] = Part(statistics(frames, weights).flatten().cpu(), steps.cpu())
        return [parts[at] for at in range(len(pieces))]


def _join(pieces: list[Features]) -> Features:
    return Features(
        summary=torch.stack([piece.summary for piece in pieces]).mean(0),
        steps=torch.cat([piece.steps for piece in pieces]),
        task=mode(piece.task for piece in pieces),
    )
