"""The voice without the resonances of the mouth, which ring like a pitch even in a whisper."""

from dataclasses import dataclass

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from voicefed.audio.filters import band_pass
from voicefed.units import Floats, Hertz, Samples

RATE: Hertz = 8000
HOP = 80  # samples from one frame to the next
MARGIN = 6 * HOP  # zeros on each side, so that no frame or cycle reaches past an end
_WINDOW = 4 * HOP
_ORDER = 10
_FLOOR = 1e-2  # of the frame's power; what lies below is not amplified further
_BLUR = 100  # Hz; keeps the predictor from locking on to single harmonics
_TAPER = np.hanning(_WINDOW).astype(np.float32)


@dataclass(frozen=True)
class Excitation:
    """Frame `n` is centred on sample `MARGIN + (n + 0.5) * HOP` of both signals."""

    wave: Samples  # its low band, where a weak voice has its harmonics
    envelope: Samples  # its loudness, in which even irregular beats stand out
    power: Floats  # of each frame of the voice itself


def excitation(samples: Samples, rate: Hertz) -> Excitation:
    voice = soxr.resample(np.asarray(samples, np.float32), rate, RATE, "MQ")
    count = len(voice) // HOP
    padded = band_pass(np.pad(voice[: count * HOP], MARGIN), RATE, 30, 3400)
    first = MARGIN - (_WINDOW - HOP) // 2
    frames = sliding_window_view(padded[first:], _WINDOW)[::HOP][:count]
    past = sliding_window_view(padded[MARGIN - _ORDER :], _ORDER + 1)[: count * HOP, ::-1]
    past = past.reshape(count, HOP, _ORDER + 1)
    residual, power = np.zeros((count, HOP), np.float32), np.zeros(count)
    for start in range(0, count, 1000):
        part = slice(start, start + 1000)
        filters, power[part] = _whitening(frames[part] * _TAPER)
        residual[part] = np.einsum("ijk,ik->ij", past[part], filters)
    whole = np.pad(residual.reshape(-1), MARGIN)
    return Excitation(
        band_pass(whole, RATE, 30, 1000), band_pass(np.abs(whole), RATE, 30, 500), power
    )


def _whitening(frames: Samples) -> tuple[Samples, Floats]:
    """Each frame's inverse filter, by linear prediction, and its power."""
    moments = np.array(
        [np.einsum("ij,ij->i", frames[:, k:], frames[:, : _WINDOW - k]) for k in range(_ORDER + 1)]
    ) * np.exp(-0.5 * (2 * np.pi * _BLUR * np.arange(_ORDER + 1)[:, None] / RATE) ** 2)
    error = moments[0] * (1 + _FLOOR) + 1e-20
    filters = np.zeros_like(moments)
    filters[0] = 1
    for k in range(1, _ORDER + 1):  # Levinson's recursion, for all frames at once
        reflection = -np.einsum("ij,ij->j", filters[:k], moments[k:0:-1]) / error
        filters[1 : k + 1] += reflection * filters[k - 1 :: -1]
        error *= 1 - reflection**2
    return np.ascontiguousarray(filters.T, np.float32), moments[0]
