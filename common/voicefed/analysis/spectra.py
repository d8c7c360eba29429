"""A recording's power by frequency and time, as (bands from low to high, columns)."""

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from voicefed.units import Floats, Hertz, Integers, Samples

RATE: Hertz = 16_000
COLUMNS = 900
LOWEST_BAND: Hertz = 50
_BANDS = 80
_WINDOW = 640  # samples: narrow-band, so that harmonics show
_POINTS = 1024


def short_spectra(samples: Samples, rate: Hertz) -> Floats:
    """From 0 Hz to half of RATE, evenly."""
    voice = np.pad(soxr.resample(samples - samples.mean(), rate, RATE), _WINDOW // 2)
    hop = int(np.clip((len(voice) - _WINDOW) // COLUMNS, 1, _WINDOW // 2))
    frames = sliding_window_view(voice, _WINDOW)[::hop] * np.hanning(_WINDOW).astype(np.float32)
    return _columns(np.abs(fft.rfft(frames, _POINTS).T) ** 2)


def spectrogram(power: Floats, top: Hertz) -> Floats:
    """The `short_spectra` up to `top`."""
    return power[: round(top * _POINTS / RATE)]


def cochleagram(power: Floats, top: Hertz) -> Floats:
    """The `short_spectra` through fourth-order gammatone filters, spaced as in the ear."""
    grid = np.arange(LOWEST_BAND, top + 1)
    places = np.linspace(ear_place(LOWEST_BAND), ear_place(top), _BANDS)
    centres = np.interp(places, ear_place(grid), grid)[:, None]
    widths = 1.019 * 24.7 * (1 + 0.00437 * centres)  # Patterson's, from the rectangular ones
    gains = (1 + ((fft.rfftfreq(_POINTS, 1 / RATE) - centres) / widths) ** 2) ** -4
    return np.asarray(gains @ power)


def ear_place(frequency: Floats | Integers | float) -> Floats:
    """In equivalent rectangular bandwidths (Glasberg and Moore, 1990)."""
    return np.asarray(21.4 * np.log10(1 + 0.00437 * frequency))


def _columns(values: Samples) -> Floats:
    """Means of COLUMNS equal parts of the last axis."""
    edges = np.linspace(0, values.shape[-1], COLUMNS + 1).astype(int)
    return np.asarray(np.add.reduceat(values, edges[:-1], axis=-1) / np.diff(edges).clip(1))
