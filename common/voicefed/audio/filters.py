"""The two filters that every recording passes. Importing `scipy.signal` takes most of a second."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from voicefed.units import Decibels, Floats, Hertz, Samples

STOPBAND: Decibels = 90
TRANSITION = 0.04  # of the passband, and inside it
_RINGING = 3  # periods of a band's lower edge, after which its filter has decayed by 110 dB


def low_pass(samples: Samples, rate: Hertz, highest: float) -> Samples:
    """With no delay, and nothing left from `highest` up."""
    delay = len(_kaiser_taps(rate, highest)) // 2
    size = _size(len(samples) + 2 * delay)
    filtered = fft.irfft(fft.rfft(samples, size) * _low_response(rate, highest, size), size)
    return np.asarray(filtered[delay : delay + len(samples)])


def band_pass(samples: Samples, rate: Hertz, low: Hertz, high: Hertz) -> Samples:
    """Butterworth's filter of order two, started at rest."""
    size = _size(len(samples) + _RINGING * rate // low)
    filtered = fft.irfft(fft.rfft(samples, size) * _band_response(rate, low, high, size), size)
    return np.asarray(filtered[: len(samples)])


def _size(least: int) -> int:
    """One of four sizes to an octave, so that responses and transform plans serve again."""
    step = 2 ** max(least.bit_length() - 3, 0)
    return int(fft.next_fast_len(-(-least // step) * step, real=True))


@lru_cache
def _kaiser_taps(rate: Hertz, highest: float) -> Floats:
    """A windowed sinc, with Kaiser's (1974) length and shape."""
    width = TRANSITION * highest / rate
    count = int(np.ceil((STOPBAND - 7.95) / (2.285 * 2 * np.pi * width) + 1)) | 1
    taps = np.sinc((2 * highest / rate - width) * (np.arange(count) - count // 2))
    taps *= np.kaiser(count, 0.1102 * (STOPBAND - 8.7))
    return np.asarray(taps / taps.sum())


@lru_cache(maxsize=16)
def _low_response(rate: Hertz, highest: float, size: int) -> NDArray[np.complex64]:
    return np.asarray(fft.rfft(_kaiser_taps(rate, highest), size), np.complex64)


@lru_cache(maxsize=8)
def _band_response(rate: Hertz, low: Hertz, high: Hertz, size: int) -> NDArray[np.complex64]:
    """The analogue filter at the bilinear transform's frequencies."""
    s = 1j * np.tan(np.pi * fft.rfftfreq(size))
    lower, upper = np.tan(np.pi * np.array([low, high]) / rate)
    width, centre = s * (upper - lower), s**2 + lower * upper
    return np.asarray(width**2 / (centre**2 + 2**0.5 * centre * width + width**2), np.complex64)
