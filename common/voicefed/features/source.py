"""A recording with its long-term spectrum flattened, which leaves the voice's source."""

import math
from functools import lru_cache

import numpy as np
from scipy import fft

from voicefed.units import Floats, Hertz, Samples

ORDER = 16  # of the linear prediction; enough for the formants, too few for the harmonics
TILT = 0.9  # a pole that gives the result the falling spectrum that encoders know
DEPTH = 1e-6  # how far under the mean power a valley is still raised
_LAGS = np.abs(np.arange(ORDER)[:, None] - np.arange(ORDER))


def voice_source(clip: Samples, rate: Hertz, highest: float) -> Samples:
    """Undo the vocal tract's average shape, and with it the microphone's.

    The prediction is fitted to the band below `highest` alone (Makhoul 1975), so that it neither
    spends itself on the filter's cliff nor raises what lies beyond.
    """
    points = 2 ** math.ceil(math.log2(len(clip) + rate // 20))  # with room for the filter to ring
    spectrum = fft.rfft(clip, points)[: int(points * highest / rate)]
    cosines, responses = _waves(len(spectrum))
    correlation = cosines @ np.square(np.abs(spectrum), dtype=np.float64)
    correlation[0] += DEPTH * correlation[0] + 1e-12  # a long recording can have a silent piece
    predictor = np.linalg.solve(correlation[_LAGS], correlation[1:])
    spectrum *= (np.append(1, -predictor) @ responses).astype(np.float32).view(np.complex64)
    source = fft.irfft(spectrum, points)[: len(clip)]
    return np.asarray(source * (clip.std() / max(source.std(), 1e-9)))


@lru_cache(maxsize=8)  # a model meets one size for each doubling of a clip's length
def _waves(bins: int) -> tuple[Floats, Floats]:
    """For each lag: its cosines, and its response with the tilt as real and imaginary pairs."""
    delays = np.exp(-1j * np.outer(np.arange(ORDER + 1), np.linspace(0, np.pi, bins)))
    return delays.real.copy(), (delays / (1 - TILT * delays[1])).view(np.float64)
