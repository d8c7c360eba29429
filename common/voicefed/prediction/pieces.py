"""Speech far longer than a model learned from is scored in pieces of the length that it knows.

Patients take longer over a sentence, and a model learns that. Heard at once, ten seconds of a
healthy voice would pass for a very slow sentence.
"""

from dataclasses import replace

import numpy as np

from voicefed.audio.limits import SHORTEST
from voicefed.audio.preparation import LEVEL
from voicefed.audio.trimming import sound_span
from voicefed.detection.passages import PAUSE
from voicefed.features.extractor import Features
from voicefed.models.model import Model
from voicefed.units import Samples, Seconds, Task

LONG = 2  # times the mean length of the model's own speech


def is_long(model: Model, duration: Seconds) -> bool:
    return model.speech_length is not None and duration > LONG * model.speech_length


def spans_of(model: Model, prepared: Samples, task: Task) -> list[slice]:
    """Where the pieces lie, without the pauses around them. Empty unless it is long speech."""
    rate = model.scorer.features.rate
    duration = len(prepared) / rate
    if task != "speech" or model.speech_length is None or not is_long(model, duration):
        return []
    edges = np.linspace(0, len(prepared), round(duration / model.speech_length) + 1).astype(int)
    parts = np.split(prepared, edges[1:-1])
    least = max(part.var() for part in parts) * 10 ** (PAUSE / 10)
    spans = []
    for start, part in zip(edges[:-1].tolist(), parts, strict=True):
        sound = sound_span(part, rate)
        if part.var() >= least and sound.stop - sound.start >= SHORTEST * rate:
            spans.append(slice(start + sound.start, start + sound.stop))
    return spans


def extract_pieces(model: Model, prepared: Samples, task: Task | None) -> list[Features]:
    """One for each piece, with the task of the whole. Any other recording is a single piece."""
    extractor = model.extractor
    if not is_long(model, len(prepared) / extractor.settings.rate):
        return extractor([prepared])
    task = task or extractor.task(prepared)
    pieces = [prepared[at] * (LEVEL / prepared[at].std()) for at in spans_of(model, prepared, task)]
    return [replace(each, task=task) for each in extractor(pieces or [prepared])]
