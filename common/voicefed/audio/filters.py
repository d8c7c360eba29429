"""The two filters that every recording passes. Importing `scipy.signal` takes most of a second."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from voicefed.units import Decibels, Floats, Hertz, Samples

STOPBAND: Decibels = 90
TRANSITION = 0.04  # of the passband, and inside it
_RINGING = 3  # periods of a band's lower edge, after which its filter has decayed by 110 dB
_BLOCK = 60_000  # samples

Spectrum = NDArray[np.complex64]


def low_pass(samples: Samples, rate: Hertz, highest: float) -> Samples:
    """With no delay, and nothing left from `highest` up."""
    delay = len(_kaiser_taps(rate, highest)) // 2
    filtered = _filter(samples, 2 * delay, partial(_low_response, rate, highest))
    return filtered[delay : delay + len(samples)]


def band_pass(samples: Samples, rate: Hertz, low: Hertz, high: Hertz) -> Samples:
    """Butterworth's filter of order two, started at rest."""
    response = partial(_band_response, rate, low, high)
    return _filter(samples, _RINGING * rate // low, response)[: len(samples)]


def _filter(samples: Samples, tail: int, response: Callable[[int], Spectrum]) -> Samples:
    """By overlap and add. The filter rings for `tail` samples."""
    least = min(len(samples), _BLOCK) + tail
    step = 2 ** max(least.bit_length() - 3, 0)  # four sizes to an octave, so responses serve again
    size = fft.next_fast_len(-(-least // step) * step, real=True)
    filtered = np.zeros(len(samples) + size, np.float32)
    for start in range(0, len(samples), _BLOCK):
        spectrum = fft.rfft(samples[start : start + _BLOCK], size)
        filtered[start : start + size] += fft.irfft(spectrum * response(size), size)
    return filtered


@lru_cache
def _kaiser_taps(rate: Hertz, highest: float) -> Floats:
    """A windowed sinc, with Kaiser's (1974) length and shape."""
    width = TRANSITION * highest / rate
    count = int(np.ceil((STOPBAND - 7.95) / (2.285 * 2 * np.pi * width) + 1)) | 1
    taps = np.sinc((2 * highest / rate - width) * (np.arange(count) - count // 2))
    taps *= np.kaiser(count, 0.1102 * (STOPBAND - 8.7))
    return np.asarray(taps / taps.sum())


@lru_cache
def _low_response(rate: Hertz, highest: float, size: int) -> Spectrum:
    return np.asarray(fft.rfft(_kaiser_taps(rate, highest), size), np.complex64)


@lru_cache
def _band_response(rate: Hertz, low: Hertz, high: Hertz, size: int) -> Spectrum:
    """The analogue filter at the bilinear transform's frequencies."""
    s = 1j * np.tan(np.pi * fft.rfftfreq(size))
    lower, upper = np.tan(np.pi * np.array([low, high]) / rate)
    width, centre = s * (upper - lower), s**2 + lower * upper
    return np.asarray(width**2 / (centre**2 + 2**0.5 * centre * width + width**2), np.complex64)
