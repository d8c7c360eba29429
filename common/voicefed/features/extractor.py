"""From prepared samples to the features that the models read."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

import numpy as np
import torch
import torchaudio.functional
from torch import Tensor

from voicefed.bands import passband
from voicefed.features.encoders.base import RATE, Encoder
from voicefed.features.handcrafted import FineCepstra, Handcrafted
from voicefed.features.pooling import loudness_weights, statistics
from voicefed.features.settings import FRAMES_PER_STEP, FeatureSettings
from voicefed.features.source import voice_source
from voicefed.features.task import infer_task
from voicefed.units import Samples, Seconds, Task

PIECE: Seconds = 10  # attention costs the square of its length, so longer clips are cut up


@dataclass(frozen=True)
class Features:
    summary: Tensor  # [values]: statistics over time
    steps: Tensor  # [steps, values] in float16, a step for each 100 ms
    task: Task  # as it sounds


class Extractor:
    """Safe in threads. It takes one clip at a time, which fits the processor's cache and is as
    fast as a batch, so no clip's features depend on its company."""

    def __init__(
        self, settings: FeatureSettings, encoder: Encoder | None, device: torch.device
    ) -> None:
        self.settings = settings
        self.device = device
        self.handcrafted = Handcrafted(settings.rate, passband(settings.band))
        self.fine_cepstra = None
        if "mfcc80" in settings.views:
            self.fine_cepstra = FineCepstra(settings.rate, passband(settings.band))
        self.encoder = None if encoder is None else encoder.tuned_for(device)
        self.precision = "float32" if self.encoder is None else self.encoder.precision

    @torch.no_grad()
    def __call__(self, clips: Sequence[Samples]) -> list[Features]:
        """A long clip's summary is the mean of its pieces' summaries."""
        return [_join([self._extract(piece) for piece in self._split(clip)]) for clip in clips]

    def task(self, clip: Samples) -> Task:
        """The task that its features would have, for a small part of their cost."""
        return mode(infer_task(self.handcrafted(piece)["fbank"]) for piece in self._split(clip))

    def _split(self, clip: Samples) -> list[Samples]:
        count = -(-len(clip) // round(PIECE * self.settings.rate))
        return np.array_split(clip, count)

    def _extract(self, piece: Samples) -> Features:
        views = self.handcrafted(piece)
        count = len(views["mfcc"]) // FRAMES_PER_STEP
        parts = []
        if self.settings.views:
            views["ssc"] /= 1000  # kilohertz, to suit float16 and sums of squares
            if self.fine_cepstra is not None:
                views["mfcc80"] = self.fine_cepstra(piece)[: len(views["mfcc"])]
            chosen = [torch.from_numpy(views[name]) for name in self.settings.views]
            steps = chosen[0][: count * FRAMES_PER_STEP].reshape(count, -1)
            parts.append((statistics(torch.cat(chosen, dim=1)), steps))
        if self.encoder is not None:
            parts.append(self._encode(self.encoder, piece, count))
        summaries, all_steps = zip(*parts, strict=True)
        return Features(
            summary=torch.cat(summaries),
            steps=torch.cat(all_steps, dim=1).half(),
            task=infer_task(views["fbank"]),
        )

    def _encode(self, encoder: Encoder, piece: Samples, count: int) -> tuple[Tensor, Tensor]:
        """The deep view's summary, of the voice and then of its source, and its steps."""
        voice = torchaudio.functional.resample(torch.from_numpy(piece), self.settings.rate, RATE)
        signals = [voice.numpy()]
        if self.settings.voice_source:
            highest = passband(min(self.settings.band, RATE // 2))
            signals.append(voice_source(signals[0], RATE, highest))
        frames = encoder(torch.from_numpy(np.stack(signals)).to(self.device))
        weights = torch.ones_like(frames[..., 0])
        weights[0] = loudness_weights(voice, RATE, frames.shape[1])
        last = frames[None, :1, :, -encoder.last_layer :].permute(0, 3, 1, 2)
        steps = torch.nn.functional.adaptive_avg_pool2d(last, (1, count))[0, :, 0].T
        return statistics(frames, weights).flatten().cpu(), steps.cpu()


def _join(pieces: list[Features]) -> Features:
    return Features(
        summary=torch.stack([piece.summary for piece in pieces]).mean(0),
        steps=torch.cat([piece.steps for piece in pieces]),
        task=mode(piece.task for piece in pieces),
    )
